# Appliance kinds, as a meter sees them minute by minute. A run is one or more bursts of the main
# load (a heater or a compressor), with a motor perhaps running before, between and after them.
# [low, high] covers about nine in ten of the appliances sold, or of their runs.
# docs/files.md explains each key.

kettle:
  watts: [1800, 3100]
  watts_120v: [1000, 1550]
  minutes: [1, 5]
  runs_per_week: 25

microwave:
  watts: [1050, 1700]
  variation: 0.05
  minutes: [0.7, 6]
  runs_per_week: 12

toaster:
  watts: [700, 1700]
  watts_120v: [750, 1500]
  minutes: [1.5, 4]
  runs_per_week: 5

coffee_maker:
  watts: [800, 1500]
  watts_120v: [650, 1400]
  minutes: [3, 10]
  runs_per_week: 7

dishwasher:
  watts: [1600, 2400]
  watts_120v: [650, 1300]
  minutes: [6, 25]
  bursts: [2, 4]
  pause_minutes: [8, 70]
  motor: {watts: [30, 150], lead_minutes: [2, 25], tail_minutes: [1, 10]}
  runs_per_week: 4

washing_machine:
  watts: [1600, 2400]
  watts_120v: [300, 900]  # most have no heater; this is the agitator
  variation: 0.04
  minutes: [5, 30]
  bursts: [1, 2]
  later_minutes: [1, 6]
  pause_minutes: [2, 15]
  motor: {watts: [60, 300], lead_minutes: [2, 12], tail_minutes: [25, 110], tumbles: true}
  runs_per_week: 4

tumble_dryer:
  watts: [1700, 2900]
  watts_120v: [4000, 5800]  # on 240 V, as are the other large loads of a 120 V home
  minutes: [10, 60]
  bursts: [2, 10]
  later_minutes: [1, 10]
  pause_minutes: [1, 6]
  motor: {watts: [120, 450], lead_minutes: [0.5, 1], tail_minutes: [3, 12]}
  runs_per_week: 3

heat_pump_dryer:
  watts: [450, 1000]
  variation: 0.12
  minutes: [70, 200]
  runs_per_week: 3

oven:
  watts: [1800, 3500]
  watts_120v: [2200, 4200]
  minutes: [6, 18]
  bursts: [3, 16]
  later_minutes: [0.7, 4]
  pause_minutes: [1.5, 8]
  runs_per_week: 3

hob:
  watts: [1000, 2300]
  variation: 0.15
  minutes: [2, 12]
  bursts: [2, 10]
  later_minutes: [0.5, 4]
  pause_minutes: [1, 4]
  runs_per_week: 6

fridge:
  watts: [45, 160]
  watts_120v: [80, 220]
  variation: 0.08
  minutes: [8, 40]
  runs_per_week: 180

freezer:
  watts: [55, 180]
  variation: 0.08
  minutes: [10, 45]
  runs_per_week: 150

water_heater:
  watts: [1000, 3300]
  watts_120v: [3000, 5500]
  minutes: [8, 150]
  runs_per_week: 18

electric_shower:
  watts: [6500, 10800]
  minutes: [3, 14]
  runs_per_week: 10

ev_charger:
  watts: [2200, 11000]
  watts_120v: [1300, 11500]
  minutes: [60, 420]
  runs_per_week: 3

heat_pump:
  watts: [800, 4000]
  watts_120v: [1400, 5000]
  variation: 0.12
  minutes: [12, 120]
  runs_per_week: 50

air_conditioner:
  watts: [600, 2500]
  watts_120v: [500, 4500]
  variation: 0.08
  minutes: [7, 50]
  runs_per_week: 70

space_heater:
  watts: [900, 2500]
  watts_120v: [700, 1550]
  minutes: [10, 120]
  runs_per_week: 7

pool_pump:
  watts: [400, 2000]
  minutes: [150, 600]
  runs_per_week: 7

well_pump:
  watts: [600, 1800]
  minutes: [0.8, 3]
  runs_per_week: 70

iron:
  watts: [1500, 2800]
  watts_120v: [1000, 1700]
  minutes: [0.6, 2]
  bursts: [4, 20]
  later_minutes: [0.2, 0.8]
  pause_minutes: [1, 3]
  runs_per_week: 1

vacuum_cleaner:
  watts: [550, 1800]
  variation: 0.07
  minutes: [3, 20]
  runs_per_week: 2
