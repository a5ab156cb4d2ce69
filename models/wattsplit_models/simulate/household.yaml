# The one household of the demo and of `wattsplit simulate`, written as appliances.yaml and
# homes.yaml are. Every figure is a single number, so a seed changes its days and nothing else.

routine:
  pace: 1
  day_pace: 1
  shift_hours: 0.1
  occasions:
    waking: {hour: 7.2, within_hours: 0.5}
    breakfast_over: {hour: 9, within_hours: 1}
    morning: {hour: 10.8, within_hours: 1}
    lunch: {hour: 12.6, within_hours: 0.5}
    lunch_over: {hour: 13.8, within_hours: 1}
    afternoon: {hour: 16.3, within_hours: 1}
    dinner: {hour: 18.1, within_hours: 0.7}
    evening: {hour: 20.2, within_hours: 0.9}
    late: {hour: 21.5, within_hours: 0.8}

supply: {volts: 233, wander: 0.006, sag_per_kw: 0.0047}
standby: {watts: 110, var: -0.23, drift_w: 5, flutter_w: 2}

metered:
  fridge:
    parts: {compressor: {watts: 92, var: 0.73, spread: 0.015, flutter: 0.01, surge: 0.55, settle_min: 2}}
    steps: [{uses: [compressor], minutes: 19, vary: 0.08}, {minutes: 34}]
  kettle:
    per_day: 3.65
    occasions: [waking, morning, lunch_over, afternoon, evening]
    parts: {element: {watts: 2800, spread: 0.015, flutter: 0.003}}
    steps: [{uses: [element], minutes: 2.7, vary: 0.25}]
  microwave:
    per_day: 2
    occasions: [waking, lunch, dinner]
    parts: {magnetron: {watts: 1300, var: 0.26, spread: 0.015, flutter: 0.015}}
    steps: [{uses: [magnetron], minutes: 3, vary: 0.45}]
  dishwasher:
    per_day: 1
    occasions: [late, late, late, late, lunch_over]
    parts:
      heater: {watts: 2040, flutter: 0.004}
      pump: {watts: 80, var: 0.6, spread: 0.04, flutter: 0.1}
    steps:
      - {uses: [pump], minutes: 8}
      - {uses: [heater, pump], minutes: 15}
      - {uses: [pump], minutes: 32}
      - {uses: [heater, pump], minutes: 13}
      - {minutes: 3}
      - {uses: [pump], level: 0.55, minutes: 5}
  washing_machine:
    per_day: 0.8
    occasions: [breakfast_over, breakfast_over, breakfast_over, afternoon]
    parts:
      heater: {watts: 1800, flutter: 0.004}
      drum: {watts: 165, var: 1.1, spread: 0.03, flutter: 0.28}
      spin: {watts: 480, var: 0.75, spread: 0.03, flutter: 0.15}
    steps:
      - {uses: [drum], level: 0.45, minutes: 5}
      - {uses: [drum, heater], level: 0.65, minutes: 17}
      - {uses: [drum], minutes: 42}
      - {uses: [spin], minutes: 9}
  dryer:
    per_day: 0.5
    occasions: [morning, lunch_over]
    parts:
      heater: {watts: 2240, flutter: 0.005}
      motor: {watts: 230, var: 0.9, flutter: 0.03}
    steps:
      - {uses: [heater, motor], minutes: 26}
      - {times: 3, steps: [{uses: [motor], minutes: 3}, {uses: [heater, motor], minutes: 6}]}
      - {uses: [motor], minutes: 9}
  oven:
    per_day: 0.8
    occasions: [dinner, dinner, dinner, dinner, lunch]
    parts:
      element: {watts: 2230, flutter: 0.004}
      fan: {watts: 55, var: 0.45, flutter: 0.02}
    steps:
      - {uses: [element, fan], minutes: 12, vary: 0.15}
      - {times: 6, steps: [{uses: [fan], minutes: 4, vary: 0.15}, {uses: [element, fan], minutes: 2.5, vary: 0.15}]}
  heat_pump:
    parts: {compressor: {watts: 830, var: 0.46, spread: 0.04, flutter: 0.02}}
    steps:
      - {uses: [compressor], level: 0.5, minutes: 3, vary: 0.25}
      - {uses: [compressor], level: 1.4, minutes: 12, vary: 0.25}
      - {uses: [compressor], minutes: 24, vary: 0.25}
      - {minutes: 170, vary: 0.25}

unmetered:
  freezer:
    parts: {compressor: {watts: 68, var: 0.8, spread: 0.015, flutter: 0.015}}
    steps: [{uses: [compressor], minutes: 14}, {minutes: 47}]
  morning_lights:
    per_day: 0.9
    occasions: [waking]
    parts: {lamps: {watts: 60, var: -0.25, spread: 0.3, flutter: 0.1}}
    steps: [{uses: [lamps], minutes: 70, vary: 0.3}]
  evening_lights:
    per_day: 1
    occasions: [dinner]
    parts: {lamps: {watts: 150, var: -0.23, spread: 0.2, flutter: 0.07}}
    steps: [{uses: [lamps], level: 0.6, minutes: 60, vary: 0.2}, {uses: [lamps], minutes: 150, vary: 0.2}]
  television:
    per_day: 1.2
    occasions: [evening, evening, evening, lunch_over]
    parts: {screen: {watts: 115, var: -0.26, flutter: 0.08}}
    steps: [{uses: [screen], minutes: 130, vary: 0.3}]
  computer:
    per_day: 1.3
    occasions: [breakfast_over, lunch_over]
    parts: {supply: {watts: 95, var: -0.2, flutter: 0.2}}
    steps: [{uses: [supply], minutes: 170, vary: 0.3}]
  toaster:
    per_day: 0.7
    occasions: [waking]
    parts: {element: {watts: 900, spread: 0.015, flutter: 0.005}}
    steps: [{uses: [element], minutes: 2.5, vary: 0.2}]
  hob:
    per_day: 1.5
    occasions: [lunch, dinner]
    parts:
      boiling: {watts: 1500, spread: 0.2, flutter: 0.01}
      simmering: {watts: 570, spread: 0.2, flutter: 0.3}
    steps: [{uses: [boiling], minutes: 6, vary: 0.3}, {uses: [simmering], minutes: 14, vary: 0.3}]
  vacuum_cleaner:
    per_day: 0.3
    occasions: [morning, afternoon]
    parts: {motor: {watts: 760, var: 0.34, flutter: 0.08}}
    steps: [{uses: [motor], minutes: 14, vary: 0.4}]
  hair_dryer:
    per_day: 0.4
    occasions: [waking]
    parts: {blower: {watts: 1650, var: 0.04, flutter: 0.1}}
    steps: [{uses: [blower], minutes: 5, vary: 0.3}]
