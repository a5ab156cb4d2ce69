# What simulated homes own.
#
# A figure is a number, or [low, high], which covers about nine in ten appliances and is drawn once
# for each. {from: ..., to: ...} is drawn evenly, {230: ..., 120: ...} differs by supply, and
# `kettle.watts` is the catalogue's figure. A group is labelled by its `kind`, or else by its name.
# Groups that are no built-in kind are the background.
#
# A group has `owned`, the mean number in a home, and `designs`. Each appliance draws one design.
#   design  share              its weight among the group's designs; 1 by default
#           per_day, occasions how often and when it runs; with none, the steps repeat for ever
#           swing, peak_hour   how far its thermostat's demand moves with hour and weather, and when
#           programmes         how many times one appliance draws its steps
#   part    watts, var, like   its power; reactive power for each watt; another part to copy
#           spread, drift, flutter  its variation between steps, over ten minutes, and each minute
#           surge, settle_min  the excess as it starts, and how soon that fades
#           period_min, duty   quick switching, as of a hob or a drum
#   step    uses, level        the parts that run, and a factor for the first; with none, a pause
#           minutes, vary      its length, and how much that differs between runs
#           steps, times       inner steps, and how often the step repeats
#           fitted, chance     the chance that an appliance has the step, and that a run takes it
#
# The figures come from general knowledge, and from looking at tracebase (Reinhardt et al.), REFIT
# (Murray et al.), UK-DALE (Kelly and Knottenbelt), AMPds (Makonin et al.) and UCI data set 235
# (Hebrail and Berard).

kettle:
  owned: {230: 0.8, 120: 0.2}
  designs:
    standard: &kettle
      per_day: [1.2, 8]
      occasions: &drinks [waking, waking, morning, lunch, afternoon, dinner, evening, daytime, daytime]
      parts: {element: {watts: kettle.watts, spread: 0.01}}
      steps:
        - {uses: [element], minutes: {230: [1.4, 3.8], 120: [2.5, 5]}, vary: [0.2, 0.45]}
        - {chance: 0.15, steps: [{minutes: 3, vary: 0.9}, {uses: [element], minutes: 0.5, vary: 0.5}]}
    rapid:
      <<: *kettle
      share: {230: 0.7, 120: 0}
      parts: {element: {watts: [2550, 3050], spread: 0.01}}
      steps:
        - {uses: [element], minutes: [1.1, 2.9], vary: [0.2, 0.45]}
        - {chance: 0.15, steps: [{minutes: 3, vary: 0.9}, {uses: [element], minutes: 0.4, vary: 0.5}]}

microwave:
  owned: {230: 0.82, 120: 0.9}
  designs:
    magnetron:
      per_day: [0.8, 5]
      occasions: [waking, lunch, lunch, dinner, dinner, dinner, evening, daytime]
      parts:
        # It draws a little less as it warms. Lower settings switch it on and off.
        full: {watts: microwave.watts, var: {from: -0.1, to: 0.4}, spread: 0.02, flutter: 0.008, surge: [0.02, 0.09], settle_min: 3}
        low: {like: full, period_min: [0.3, 0.55], duty: [0.25, 0.7]}
      steps:
        - times: [1, 1.8]
          steps:
            - {chance: 0.93, uses: [full], minutes: [0.9, 3.4], vary: [0.45, 0.85]}
            - {chance: 0.08, uses: [low], minutes: 6, vary: 0.5}
            - {minutes: 1.2, vary: 0.9}

dishwasher:
  owned: {230: 0.72, 120: 0.75}
  designs:
    european: &dishwasher
      share: {230: 1, 120: 0.04}
      per_day: [0.35, 1.3]
      occasions: [chores, chores, breakfast_over, lunch_over, evening, evening, bedtime, bedtime, daytime, night]
      programmes: 2
      parts:
        heater: {watts: [1750, 2300], spread: 0.004, flutter: 0.003}
        pump: {watts: [35, 140], var: {from: 0.1, to: 1.1}, spread: 0.08, flutter: [0.015, 0.2]}
        drain: {watts: [15, 50], var: {from: 0.3, to: 1.5}, flutter: 0.3}
        fan: {watts: [2, 14]}
      steps:
        - {uses: [drain], minutes: [0.7, 2.5]}
        - fitted: 0.55
          steps:
            - {fitted: 0.2, steps: [{uses: [pump], minutes: 2}, {uses: [heater, pump], minutes: [3, 9]}]}
            - {uses: [pump], minutes: [5, 22], vary: 0.04}
            - &drain {uses: [drain], minutes: [1, 3], vary: 0.1}
        - {uses: [pump], minutes: [1, 6], vary: 0.05}
        - {uses: [heater, pump], minutes: [10, 27], vary: 0.1}
        - {fitted: 0.15, times: [1, 4], steps: [{uses: [pump], minutes: [2, 9]}, {uses: [heater, pump], minutes: [1, 4]}]}
        - {uses: [pump], minutes: [4, 65], vary: 0.05}
        - *drain
        - fitted: 0.8
          steps:
            - {uses: [pump], minutes: [2, 9], vary: 0.05}
            - {fitted: 0.3, uses: [heater, pump], minutes: [3, 14], vary: 0.1}
            - {uses: [pump], minutes: [1, 14], vary: 0.05}
            - *drain
        - {uses: [pump], minutes: [1, 4]}
        - {fitted: 0.96, uses: [heater, pump], minutes: [10, 25], vary: 0.07}
        - {uses: [pump], minutes: [0.5, 4]}
        - {fitted: 0.2, steps: [{uses: [drain], minutes: [1, 5]}, {uses: [heater], minutes: [1, 7]}]}
        - *drain
        - {uses: [fan], minutes: [8, 40], vary: 0.02}
        - {uses: [drain], minutes: 1}
    unusual:  # table-top ones are weaker, and old ones stronger
      <<: *dishwasher
      share: {230: 0.17, 120: 0.08}
      parts:
        heater: {watts: {230: [1150, 3000], 120: [900, 1400]}, spread: 0.004, flutter: 0.003}
        pump: {watts: [25, 200], var: {from: 0.1, to: 1.1}, spread: 0.08, flutter: [0.015, 0.2]}
        drain: {watts: [15, 50], var: {from: 0.3, to: 1.5}, flutter: 0.3}
        fan: {watts: [2, 14]}
    american:  # fed with hot water, so the element is weak, and it often dries too
      <<: *dishwasher
      share: {230: 0, 120: 1}
      parts:
        heater: {watts: [500, 1000], spread: 0.006, flutter: 0.004}
        pump: {watts: [90, 330], var: {from: 0.1, to: 1}, spread: 0.05, flutter: [0.01, 0.1]}
        drain: {watts: [15, 90], var: {from: 0.3, to: 1.5}, flutter: 0.3}
      steps:
        - {times: [1, 2.5], steps: [*drain, {uses: [pump], minutes: [3, 9]}]}
        - {uses: [heater, pump], minutes: [8, 28], vary: 0.2}
        - {uses: [pump], minutes: [2, 25]}
        - {times: [1, 2.5], steps: [*drain, {uses: [pump], minutes: [3, 8]}]}
        - {uses: [heater, pump], minutes: [8, 25], vary: 0.15}
        - {uses: [pump], minutes: [1, 6]}
        - *drain
        - fitted: 0.7
          steps:
            - {uses: [heater], minutes: [5, 22]}
            - {fitted: 0.5, times: [2, 7], steps: [{minutes: [1, 3]}, {uses: [heater], minutes: [1, 3]}]}

washing_machine:
  owned: {230: 0.96, 120: 0.9}
  designs:
    heated:
      share: {230: 1, 120: 0.06}
      per_day: [0.3, 1.5]
      occasions: &laundry [chores, chores, chores, breakfast_over, morning, daytime, evening, anytime]
      programmes: 3
      parts:
        heater: {watts: {230: [1650, 2300], 120: [800, 1200]}, spread: 0.006, flutter: [0.004, 0.04]}
        valve: {watts: [8, 35], flutter: 0.4}
        # The drum turns for some seconds and rests, so that no two minutes are alike.
        drum: {watts: [80, 330], var: {from: 0.2, to: 1.6}, spread: 0.18, flutter: [0.06, 0.35], period_min: [0.22, 0.7], duty: [0.45, 0.85]}
        spin: {watts: [220, 620], var: {from: 0.2, to: 1.4}, spread: 0.15, flutter: [0.08, 0.3], surge: -0.55, settle_min: [1, 4]}
      steps:
        - {uses: [valve], minutes: [0.7, 3]}
        - {uses: [drum], level: [0.4, 1], minutes: [1.5, 9], vary: 0.2}
        - fitted: 0.93
          steps:
            - {fitted: 0.2, times: [1, 3], steps: [{uses: [heater, drum], minutes: [0.6, 4], vary: 0.4}, {uses: [drum], minutes: [0.3, 1.2], vary: 0.4}]}
            - {uses: [heater, drum], minutes: [5, 26], vary: 0.25}
            - {fitted: 0.5, times: [0.7, 3.5], steps: [{uses: [drum], minutes: [1, 9], vary: 0.4}, {uses: [heater, drum], minutes: [0.5, 4], vary: 0.5}]}
        - {uses: [drum], minutes: [6, 65]}
        - &rinses
          times: [1.5, 3.3]
          steps:
            - {uses: [drum], level: 0.6, minutes: [1, 3], vary: 0.3}
            - {uses: [spin], level: [0.5, 0.95], minutes: [1, 3.5], vary: 0.25}
            - {uses: [valve], minutes: [0.8, 2.2]}
            - {uses: [drum], minutes: [3, 11]}
        - {uses: [drum], level: 0.6, minutes: [1, 5], vary: 0.5}
        - {uses: [spin], minutes: [3.5, 12]}
        - {uses: [drum], level: 0.4, minutes: [1, 4]}
    unheated:
      share: {230: 0.05, 120: 0.6}
      per_day: [0.3, 1.5]
      occasions: *laundry
      programmes: 2
      parts:
        valve: {watts: [8, 35], flutter: 0.4}
        drum: {watts: [90, 300], var: {from: 0.3, to: 2.2}, spread: 0.18, flutter: [0.08, 0.35], period_min: [0.22, 0.7], duty: [0.5, 0.9]}
        spin: {watts: [220, 650], var: {from: 0.3, to: 2}, spread: 0.15, flutter: [0.08, 0.3], surge: -0.5, settle_min: [1, 4]}
      steps:
        - {uses: [valve], minutes: [1, 4]}
        - {uses: [drum], minutes: [8, 24]}
        - *rinses
        - {uses: [spin], minutes: [4, 11]}
    agitator:
      share: {230: 0.01, 120: 0.4}
      per_day: [0.3, 1.5]
      occasions: *laundry
      parts:
        valve: {watts: [8, 20]}
        motor: {watts: [330, 700], var: {from: 0.6, to: 1.5}, spread: 0.07, flutter: 0.03, surge: 0.1, settle_min: 1}
      steps:
        - {uses: [valve], minutes: [3, 6]}
        - {uses: [motor], minutes: [9, 18]}
        - {uses: [valve], minutes: [3, 6]}
        - {uses: [motor], minutes: [8, 14]}

tumble_dryer:
  owned: {230: 0.42, 120: 0.72}
  designs:
    thermostat: &dryer
      share: {230: 0.45, 120: 1}
      per_day: [0.2, 1]
      occasions: [chores, morning, lunch_over, afternoon, evening, daytime]
      programmes: 2
      parts:
        heater: {watts: {230: [1750, 3000], 120: tumble_dryer.watts}, spread: 0.008, flutter: 0.004, surge: 0.015, settle_min: 5}
        motor: {watts: {230: [110, 300], 120: [200, 420]}, var: {from: 0.5, to: 1.8}, spread: 0.02, flutter: 0.02}
      steps:
        - {uses: [heater, motor], minutes: [7, 42], vary: 0.5}
        - {chance: 0.92, times: [1.5, 11], steps: [{uses: [motor], minutes: [0.8, 4], vary: 0.25}, {uses: [heater, motor], minutes: [1, 6], vary: 0.35}]}
        - &cool {uses: [motor], minutes: [3, 12], vary: 0.2}
        - &uncrease {fitted: 0.35, times: [3, 12], steps: [{minutes: [1, 4]}, {uses: [motor], minutes: [0.15, 0.5]}]}
    reversing:  # the heater drops out each time the drum changes direction
      <<: *dryer
      share: {230: 0.25, 120: 0}
      steps:
        - {times: [8, 28], steps: [{uses: [heater, motor], minutes: [1.5, 5], vary: 0.02}, {minutes: [0.15, 0.7], vary: 0.02}]}
        - *cool
        - *uncrease
    two_elements:
      <<: *dryer
      share: {230: 0.2, 120: 0.08}
      steps:
        - {uses: [heater, motor], minutes: [12, 55], vary: 0.4}
        - {times: [2, 9], steps: [{uses: [heater, motor], level: [0.35, 0.6], minutes: [1.5, 8], vary: 0.3}, {uses: [heater, motor], minutes: [1, 6], vary: 0.3}]}
        - *cool
        - *uncrease
    heat_pump:
      <<: *dryer
      share: {230: 0.25, 120: 0.03}
      parts:
        compressor: {watts: heat_pump_dryer.watts, var: {from: 0.1, to: 0.6}, spread: 0.05, flutter: 0.02, surge: -0.4, settle_min: [12, 35]}
        motor: {watts: [70, 160], var: {from: 0.3, to: 1.2}, flutter: 0.08}
      steps: [{uses: [compressor, motor], level: 0.85, minutes: heat_pump_dryer.minutes, vary: 0.25}, *cool, *uncrease]

fridge:
  owned: 1.65
  designs:
    static: &fridge
      swing: [0.03, 0.25]
      peak_hour: 18
      parts:
        compressor: &compressor {watts: {230: [48, 150], 120: [80, 200]}, var: {from: 0, to: 1.1}, spread: 0.015, flutter: 0.008, surge: [0.04, 0.3], settle_min: [1, 8]}
      steps:
        - &cooling
          times: [12, 36]
          steps:
            - {fitted: 0.6, uses: [compressor], level: [4, 11], minutes: 0.025, vary: 0.6}
            - {uses: [compressor], minutes: [9, 42], vary: [0.04, 0.25]}
            - {chance: 0.04, uses: [compressor], level: 0.97, minutes: 30, vary: 0.6}
            - {minutes: [16, 75], vary: [0.04, 0.22]}
    frost_free:
      <<: *fridge
      share: {230: 0.55, 120: 2.5}
      parts:
        compressor: *compressor
        defroster: {watts: {230: [130, 300], 120: [330, 600]}, flutter: 0.005}
      steps:
        - *cooling
        - {uses: [defroster], minutes: [10, 25]}
        - {minutes: [3, 8]}
        - {uses: [compressor], level: 1.08, minutes: [40, 110], vary: 0.2}
        - {minutes: [12, 30]}
    inverter:
      <<: *fridge
      share: 0.2
      parts:
        compressor: {watts: [28, 85], var: {from: -0.4, to: 0.3}, spread: 0.15, drift: 0.04, surge: [0.1, 0.6], settle_min: [2, 8]}
      steps: [{uses: [compressor], minutes: [35, 160], vary: 0.35}, {minutes: [12, 50], vary: 0.2}]

oven:
  kind: cooking
  owned: {230: 0.85, 120: 0.65}
  designs:
    oven: &oven
      per_day: [0.2, 0.9]
      occasions: &cooked [lunch, dinner, dinner, dinner, dinner, daytime]
      programmes: 2
      parts:
        element: {watts: oven.watts, spread: 0.006, flutter: 0.004, surge: 0.02, settle_min: 2}
        fan: {watts: [15, 80], var: {from: 0.2, to: 0.9}}
      steps:
        - {uses: [element, fan], minutes: oven.minutes, vary: 0.25}
        - {times: [4, 18], steps: [{uses: [fan], minutes: [1.3, 6], vary: 0.25}, {uses: [element, fan], minutes: [0.6, 3], vary: 0.3}]}
        - {fitted: 0.5, uses: [fan], level: 0.5, minutes: [5, 25]}
    pulsed_oven:
      <<: *oven
      share: 0.6
      parts:
        element: {watts: oven.watts, spread: 0.006, flutter: 0.004}
        holding: {like: element, period_min: [0.5, 2], duty: [0.25, 0.55], drift: 0.08}
        fan: {watts: [15, 80], var: {from: 0.2, to: 0.9}}
      steps:
        - {uses: [element, fan], minutes: oven.minutes, vary: 0.25}
        - {uses: [holding, fan], minutes: [20, 55], vary: 0.5}
    grill:
      <<: *oven
      share: 0.15
      steps: [{uses: [element], level: [0.6, 1], minutes: [8, 22], vary: 0.4}]

hob:
  kind: cooking
  owned: 0.55
  designs:
    radiant: &hob
      per_day: [0.6, 2.4]
      occasions: [waking, lunch, lunch, dinner, dinner, dinner, dinner]
      programmes: 3
      parts:
        ring: {watts: hob.watts, spread: 0.2, flutter: 0.005}
        simmer: {like: ring, period_min: [0.3, 1.8], duty: [0.2, 0.6]}
      steps:
        - {uses: [ring], minutes: [2.5, 8], vary: 0.5}
        - {chance: 0.35, uses: [ring, simmer], minutes: [3, 12], vary: 0.5}
        - {times: [1, 2.5], uses: [simmer], minutes: [4, 16], vary: 0.6}
    induction:
      <<: *hob
      share: 0.6
      parts:
        ring: {watts: [1300, 2800], var: {from: -0.1, to: 0.1}, spread: 0.25, flutter: 0.04}
        simmer: {watts: [350, 1000], var: {from: -0.2, to: 0.1}, spread: 0.4, flutter: [0.02, 0.2]}

electric_shower:
  owned: {230: 0.28, 120: 0.01}
  designs:
    instant:
      per_day: [0.6, 3]
      occasions: [waking, waking, waking, evening, bedtime, daytime]
      parts: {element: {watts: electric_shower.watts, spread: 0.008, flutter: 0.004}}
      steps:
        - {chance: 0.92, uses: [element], minutes: [4, 11], vary: 0.4}
        - {chance: 0.08, uses: [element], level: 0.5, minutes: 7, vary: 0.4}

water_heater:
  owned: {230: 0.24, 120: 0.35}
  designs:
    on_demand:
      share: {230: 0.3, 120: 1}
      per_day: [3, 8]
      occasions: &hot_water [waking, breakfast_over, lunch_over, evening, bedtime, daytime, anytime, anytime]
      parts: {element: &element {watts: {230: [1900, 3200], 120: [3000, 5200]}, spread: 0.004, flutter: 0.002}}
      steps:
        - {uses: [element], minutes: [5, 14], vary: 0.3}
        - {chance: 0.45, uses: [element], minutes: [15, 55], vary: 0.55}
    timed:
      share: {230: 0.3, 120: 0.05}
      per_day: [1, 2]
      occasions: [night, night, before_waking, afternoon]
      parts: {element: *element}
      steps:
        - {uses: [element], minutes: [45, 170], vary: 0.35}
        - {fitted: 0.7, times: [1, 4], steps: [{minutes: [20, 70], vary: 0.2}, {uses: [element], minutes: [4, 12], vary: 0.2}]}
    weak_element:  # a full tank then takes hours
      share: {230: 0.45, 120: 0.05}
      per_day: [2, 4.5]
      occasions: *hot_water
      parts: {element: {watts: [900, 1700], spread: 0.006, flutter: 0.003}}
      steps:
        - {uses: [element], minutes: [18, 45], vary: 0.25}
        - {chance: 0.6, uses: [element], minutes: [60, 220], vary: 0.6}

ev_charger:
  owned: 0.12
  designs:
    wallbox: &wallbox
      per_day: [0.3, 1]
      occasions: [night, night, dinner, bedtime, daytime]
      parts: {charger: {watts: [6500, 7600], var: {from: -0.08, to: 0.05}, spread: 0.005, flutter: 0.002, surge: -0.015, settle_min: 60}}
      steps:
        - {uses: [charger], minutes: [70, 260], vary: 0.5}
        - &taper
          fitted: 0.65
          chance: 0.8
          steps:
            - {uses: [charger], level: 0.8, minutes: [1, 8]}
            - {uses: [charger], level: 0.6, minutes: [1, 8]}
            - {uses: [charger], level: 0.4, minutes: [1, 8]}
            - {uses: [charger], level: 0.22, minutes: [1, 10]}
    fast:
      <<: *wallbox
      share: 0.4
      parts: {charger: {watts: [9300, 11500], var: {from: -0.08, to: 0.05}, spread: 0.005, flutter: 0.002}}
    sixteen_amps:
      <<: *wallbox
      share: 0.45
      parts: {charger: {watts: [3350, 3800], var: {from: -0.08, to: 0.05}, spread: 0.005, flutter: 0.002}}
      steps: [{uses: [charger], minutes: [130, 350], vary: 0.45}, *taper]
    socket:
      <<: *wallbox
      share: {230: 0.25, 120: 0.4}
      parts: {charger: {watts: {230: [2000, 2400], 120: [1300, 1480]}, var: {from: -0.1, to: 0.05}, spread: 0.005, flutter: 0.002}}
      steps: [{uses: [charger], minutes: [240, 560], vary: 0.35}, *taper]

heat_pump:
  owned: {230: 0.12, 120: 0.6}
  designs:
    cycling:
      share: {230: 0.3, 120: 1}
      swing: [0.3, 1.2]
      peak_hour: {from: 3, to: 20}
      parts:
        # Pressure takes some minutes to build, and the draw follows the weather.
        compressor: &heat_pump {watts: {230: [900, 3000], 120: [1400, 4000]}, var: {from: 0.12, to: 0.6}, spread: 0.025, flutter: 0.004, drift: [0.003, 0.015], surge: {from: -0.35, to: -0.03}, settle_min: [1, 5]}
      steps:
        - {uses: [compressor], minutes: [9, 35], vary: [0.15, 0.45]}
        - {minutes: [15, 110], vary: [0.2, 0.6]}
    set_back:  # long runs when the thermostat is turned up, and some with a second stage
      share: {230: 0.25, 120: 0.8}
      per_day: [3, 14]
      occasions: [before_waking, waking, afternoon, dinner, daytime, anytime, anytime]
      parts:
        compressor: *heat_pump
        steady: {like: compressor, surge: 0}
      steps:
        - {uses: [compressor], minutes: [15, 50], vary: [0.25, 0.6]}
        - {fitted: 0.5, chance: 0.35, uses: [steady], level: [1.25, 1.55], minutes: [5, 30], vary: 0.7}
        - {minutes: [6, 20], vary: 0.3}
    inverter:
      share: {230: 0.6, 120: 0.25}
      swing: [0.3, 1]
      peak_hour: {from: 3, to: 20}
      parts:
        compressor: {watts: [450, 1900], var: {from: -0.1, to: 0.35}, spread: 0.25, flutter: 0.015, drift: [0.03, 0.12], surge: {from: -0.5, to: 0.7}, settle_min: [4, 20]}
      steps:
        - {times: [1, 3], uses: [compressor], minutes: [20, 90], vary: 0.5}
        - {minutes: [10, 120], vary: 0.7}

space_heater:
  owned: 0.2
  designs:
    portable:
      per_day: [0.5, 2.5]
      occasions: [waking, evening, evening, dinner, daytime]
      parts: {element: {watts: space_heater.watts, spread: 0.008, flutter: 0.003}}
      steps:
        - {uses: [element], minutes: [12, 80], vary: 0.6}
        - {fitted: 0.65, times: [3, 18], steps: [{minutes: [2, 14], vary: 0.25}, {uses: [element], minutes: [2, 14], vary: 0.25}]}
    left_on:  # too weak for the room, so its thermostat never opens
      share: 0.35
      per_day: [0.5, 2]
      occasions: [waking, afternoon, evening, bedtime, daytime]
      parts: {element: {watts: space_heater.watts, spread: 0.01, flutter: 0.003}}
      steps: [{uses: [element], minutes: [100, 400], vary: 0.6}]
    panel:
      share: 0.35
      swing: [0.2, 0.9]
      peak_hour: {from: 3, to: 9}
      parts: {element: {watts: [600, 1900], spread: 0.004, flutter: 0.003}}
      steps: [{uses: [element], minutes: [2, 14], vary: 0.15}, {minutes: [5, 35], vary: 0.2}]
    storage:
      share: {230: 0.15, 120: 0}
      per_day: 1
      occasions: [night]
      parts: {element: {watts: [1600, 3400], spread: 0.004, flutter: 0.003}}
      steps:
        - {uses: [element], minutes: [130, 330], vary: 0.2}
        - {times: [1, 3], steps: [{minutes: [15, 40]}, {uses: [element], minutes: [10, 30]}]}

# The background.

lights_and_screens:
  owned: 8
  designs:
    lamps:
      share: 2
      per_day: [0.7, 4]
      occasions: [waking, dinner, dinner, evening, evening, bedtime, daytime]
      parts: {lamp: {watts: [9, 170], var: {from: -0.5, to: 0.3}, spread: [0.005, 0.3], flutter: 0.003}}
      steps: [{uses: [lamp], minutes: [6, 160], vary: 0.85}]
    television:
      per_day: [0.7, 2.5]
      occasions: [dinner, evening, evening, daytime]
      parts: {screen: {watts: [40, 220], var: {from: -0.4, to: 0.1}, spread: 0.03, flutter: [0.005, 0.12], drift: [0.005, 0.1]}}
      steps: [{uses: [screen], minutes: [50, 220], vary: 0.6}]
    computer:
      share: 0.8
      per_day: [0.5, 2]
      occasions: [morning, evening, daytime]
      parts: {supply: {watts: [25, 230], var: {from: -0.5, to: 0.1}, spread: 0.15, flutter: [0.02, 0.22], drift: [0.03, 0.22]}}
      steps: [{times: [1, 3], uses: [supply], minutes: [30, 180], vary: 0.7}]
    floodlights:
      share: 0.3
      per_day: [0.7, 3]
      occasions: [waking, dinner, evening, daytime]
      parts: {lamp: {watts: [150, 600], var: {from: -0.05, to: 0.2}, spread: [0.005, 0.2], flutter: 0.003}}
      steps: [{uses: [lamp], minutes: [10, 140], vary: 0.8}]

small_appliances:  # what is most easily taken for a microwave or a kettle
  owned: 4.2
  designs:
    toaster: &toaster
      per_day: [0.25, 1.5]
      occasions: [waking, waking, waking, lunch, daytime]
      parts: {element: {watts: [700, 1080], spread: 0.006}}
      steps: [{times: [1, 1.5], steps: [{uses: [element], minutes: toaster.minutes, vary: 0.2}, {minutes: 1, vary: 0.8}]}]
    wide_toaster:
      <<: *toaster
      share: 0.25
      parts: {element: {watts: {230: [1400, 1900], 120: [1200, 1600]}, spread: 0.006}}
    filter_coffee:
      share: {230: 0.25, 120: 0.9}
      per_day: [0.5, 1.8]
      occasions: [waking, waking, waking, afternoon]
      parts: {element: {watts: coffee_maker.watts, spread: 0.006}}
      steps:
        - {uses: [element], minutes: coffee_maker.minutes, vary: 0.2}
        - {fitted: 0.6, times: [3, 14], steps: [{minutes: [2, 5]}, {uses: [element], minutes: [0.15, 0.5]}]}
    espresso:
      share: 0.4
      per_day: [0.8, 4]
      occasions: *drinks
      parts: {boiler: {watts: [1000, 1600], var: {from: 0, to: 0.06}, spread: 0.02}}
      steps:
        - {uses: [boiler], minutes: [0.5, 1.8], vary: 0.3}
        - {times: [1, 7], steps: [{minutes: [0.5, 4], vary: 0.5}, {uses: [boiler], minutes: [0.1, 0.5], vary: 0.5}]}
    hair_dryer:
      share: 0.8
      per_day: [0.15, 1.1]
      occasions: [waking, waking, evening, bedtime]
      parts: {blower: {watts: [1100, 2000], var: {from: 0, to: 0.1}, spread: 0.2, flutter: 0.05}}
      steps: [{times: [1, 2.5], steps: [{uses: [blower], minutes: [1.2, 5], vary: 0.6}, {minutes: 0.6, vary: 0.8}]}]
    iron:
      share: 0.7
      per_day: [0.08, 0.5]
      occasions: [waking, evening, daytime, daytime]
      parts: {plate: {watts: iron.watts, spread: 0.006}}
      steps:
        - {uses: [plate], minutes: iron.minutes, vary: 0.2}
        - {times: [6, 45], steps: [{minutes: [0.5, 2], vary: 0.5}, {uses: [plate], minutes: [0.2, 0.6], vary: 0.4}]}
    vacuum_cleaner:
      share: 0.9
      per_day: [0.12, 0.7]
      occasions: [chores, morning, daytime]
      parts: {motor: {watts: vacuum_cleaner.watts, var: {from: 0.1, to: 0.5}, spread: 0.04, flutter: 0.04}}
      steps: [{times: [1, 4], steps: [{uses: [motor], minutes: [2, 8], vary: 0.7}, {minutes: 1.5, vary: 0.9}]}]
    fryer:
      share: 0.45
      per_day: [0.15, 0.8]
      occasions: *cooked
      parts: {element: {watts: [750, 1900], spread: 0.006, flutter: 0.005}}
      steps:
        - {uses: [element], minutes: [3, 8], vary: 0.25}
        - {times: [2, 12], steps: [{minutes: [0.4, 2.5], vary: 0.3}, {uses: [element], minutes: [0.5, 2], vary: 0.3}]}
    slow_cooker:
      share: 0.2
      per_day: [0.1, 0.5]
      occasions: [morning, lunch, dinner]
      parts: {element: {watts: [130, 700], flutter: 0.003}}
      steps: [{uses: [element], minutes: [25, 280], vary: 0.3}]
    tool:
      share: 0.35
      per_day: [0.08, 0.6]
      occasions: [daytime]
      parts: {motor: {watts: [300, 1700], var: {from: 0.1, to: 0.8}, spread: 0.12, flutter: 0.15}}
      steps: [{times: [1, 9], steps: [{uses: [motor], minutes: [0.4, 6], vary: 0.8}, {minutes: 2, vary: 1}]}]

central_heating:
  owned: 0.5
  designs:
    boiler_pump:
      share: {230: 1, 120: 0.15}
      per_day: [1.5, 4]
      occasions: [before_waking, afternoon, dinner, daytime]
      parts: {pump: {watts: [45, 170], var: {from: 0.1, to: 0.9}, spread: 0.05, flutter: 0.02, drift: 0.03}}
      steps:
        - {uses: [pump], minutes: [15, 90], vary: 0.5}
        - {times: [1, 10], steps: [{uses: [pump], level: [0.1, 0.8], minutes: [2, 14], vary: 0.4}, {uses: [pump], minutes: [3, 18], vary: 0.4}]}
    furnace_fan:
      share: {230: 0.03, 120: 1}
      swing: [0.3, 1]
      peak_hour: {from: 3, to: 9}
      parts: {fan: {watts: [180, 700], var: {from: 0.1, to: 0.9}, spread: 0.02, flutter: 0.01}}
      steps: [{uses: [fan], minutes: [6, 22], vary: 0.3}, {minutes: [15, 100], vary: 0.4}]

cyclers:  # what is most easily taken for a fridge
  owned: 0.55
  designs:
    small_heater:
      parts: {element: {watts: [25, 450], flutter: 0.003}}
      steps: [{uses: [element], minutes: [0.5, 9], vary: [0.05, 0.4]}, {minutes: [3, 50], vary: [0.05, 0.5]}]
    pump:
      share: 0.5
      swing: [0.2, 1]
      peak_hour: 14
      parts: {motor: {watts: [250, 1400], var: {from: 0.3, to: 1}, spread: 0.02, flutter: 0.02}}
      steps: [{uses: [motor], minutes: well_pump.minutes, vary: 0.3}, {minutes: [50, 400], vary: 0.7}]
    dehumidifier:
      share: 0.3
      parts: {compressor: {watts: [190, 550], var: {from: 0.2, to: 0.9}, drift: 0.01, surge: -0.12, settle_min: 5}}
      steps: [{uses: [compressor], minutes: [12, 120], vary: 0.4}, {minutes: [15, 200], vary: 0.6}]
    hot_tap:
      share: 0.25
      parts: {element: {watts: [600, 2100], spread: 0.005}}
      steps: [{uses: [element], minutes: [0.3, 2], vary: 0.4}, {minutes: [20, 140], vary: 0.4}]

strangers:  # shapes that belong to nothing in particular, because every real home has some
  owned: 1.5
  designs:
    block:
      per_day: [0.12, 1]
      occasions: [daytime, daytime, evening, anytime]
      parts: {load: {watts: [60, 2200], var: {from: -0.1, to: 0.6}, spread: [0.01, 0.3], flutter: [0.003, 0.12], drift: [0.003, 0.1]}}
      steps: [{uses: [load], minutes: [5, 200], vary: 0.5}]
    switched:
      share: 0.5
      per_day: [0.15, 1.2]
      occasions: [daytime, daytime, evening, anytime]
      parts: {load: {watts: [100, 1900], var: {from: -0.1, to: 0.6}, spread: [0.01, 0.3], flutter: [0.003, 0.12]}}
      steps: [{times: [4, 40], steps: [{uses: [load], minutes: [0.4, 7], vary: 0.5}, {minutes: [0.5, 8], vary: 0.5}]}]
    restless:
      share: 0.5
      per_day: [0.2, 1.5]
      occasions: [daytime, dinner, evening]
      parts: {load: {watts: [120, 1100], var: {from: -0.2, to: 0.5}, spread: 0.4, flutter: [0.04, 0.4], drift: [0.05, 0.3]}}
      steps: [{times: [1, 5], uses: [load], minutes: [6, 50], vary: 0.6}]
    pool_pump:
      share: {230: 0.04, 120: 0.15}
      per_day: 1
      occasions: [morning, night]
      parts: {motor: {watts: pool_pump.watts, var: {from: 0.2, to: 0.8}, flutter: 0.005}}
      steps: [{uses: [motor], minutes: pool_pump.minutes, vary: 0.02}]
