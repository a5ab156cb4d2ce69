# How simulated homes live, and how they are metered. Figures are written as in appliances.yaml.

routine:
  pace: [0.7, 1.4]  # scales how often a home uses everything
  day_pace: [0.5, 1.7]
  shift_hours: [0.3, 1]  # how far an occasion moves from day to day
  occasions:
    night: {hour: {from: -0.5, to: 2.5}, within_hours: 0.2}
    before_waking: {hour: {from: 4.5, to: 6.8}, within_hours: 0.2}
    waking: {hour: {from: 6, to: 8.8}, within_hours: 0.4}
    breakfast_over: {hour: {from: 7.5, to: 9.8}, within_hours: 0.7}
    morning: {hour: {from: 9.5, to: 11.5}, within_hours: 1}
    lunch: {hour: {from: 12, to: 13.5}, within_hours: 0.35}
    lunch_over: {hour: {from: 13, to: 15}, within_hours: 0.7}
    afternoon: {hour: {from: 15, to: 17}, within_hours: 0.9}
    dinner: {hour: {from: 17, to: 20}, within_hours: 0.35}
    evening: {hour: {from: 19.3, to: 21.3}, within_hours: 0.9}
    bedtime: {hour: {from: 21.8, to: 23.8}, within_hours: 0.5}
    chores: {hour: {from: 10, to: 16}, within_hours: 0.5, shift_hours: 3.5}
    daytime: {hour: 14.5, within_hours: 4}
    anytime: {hour: 12, within_hours: 9}

supply:
  volts: {230: [226, 246], 120: [117, 124]}
  wander: [0.003, 0.012]  # of the voltage, over hours
  sag_per_kw: [0.0005, 0.004]

standby:
  watts: {230: [40, 330], 120: [70, 480]}
  var: {from: -0.7, to: 0.6}
  drift_w: [1, 18]
  flutter_w: [0.4, 7]

# Minutes carry UTC, so the hours that a model sees depend on where the home is.
zones:
  usual: {share: 0.7, hours: {230: {from: 0, to: 2}, 120: {from: -8, to: -4}}}
  local_time_taken_for_utc: {share: 0.15, hours: 0}
  anywhere: {share: 0.15, hours: {from: -12, to: 12}}

# One option is drawn from each of these.
meter:
  sampling:
    mean: {share: 0.55, aperture: 1}
    resampled: {share: 0.25, aperture: 1, smear: {from: 0, to: 0.25}}
    few_samples: {share: 0.07, aperture: {from: 0.3, to: 1}}
    instantaneous: {share: 0.13, aperture: 0.02}
  rate:
    every_minute: {share: 0.95, period_min: 1}
    two_minutes: {share: 0.015, period_min: 2}
    five_minutes: {share: 0.02, period_min: 5}
    quarter_hours: {share: 0.015, period_min: 15}
  fields:
    watts_alone: {share: 0.66}
    reactive: {share: 0.2, has_reactive: 1, crosstalk: {from: -0.06, to: 0.1}}
    current: {share: 0.08, step_a: [0.003, 0.1], current_gain: {from: 0.995, to: 1.02}}
    coarse_current: {share: 0.06, step_a: 0.2, current_gain: {from: 0.99, to: 1.01}}
  quality:
    good: {share: 0.6, noise: [0.0003, 0.003]}
    clamp: {share: 0.34, noise: [0.002, 0.012], skew: {from: -0.15, to: 0.15}}
    small_range: {share: 0.06, noise: [0.001, 0.01], limit_w: 6000}
  outages:
    none: {share: 0.85}
    one: {share: 0.15, gap_min: [3, 300]}
  panels:
    none: {share: 0.88}
    metered: {share: 0.05, pv_kw: [1.5, 7], inverter_lag: {from: 0, to: 0.6}}
    unmetered: {share: 0.07, pv_kw: [1.5, 6]}
