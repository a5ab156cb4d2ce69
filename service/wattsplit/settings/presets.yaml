# Each preset is a `Preset` of settings.py, and docs/meters.md explains the paths.
# In a path, `a | b` is the first that is there, `?` marks a phase that a meter may lack,
# and `.` is the whole payload. `init` tries the presets in this order.

tasmota:
  recognise: '^(tele/.+/SENSOR|.+/tele/SENSOR)$'
  availability: ['(.*?)(?:/SENSOR)?', '\1/LWT']
  hold_s: 630  # two of its default 300 s periods
  own_paths:
    within: ['*', '', 'StatusSNS']
    ts: &time Epoch | StatusSNS.Epoch | Time | StatusSNS.Time
    counter: &counter >-
      Total_in | E_in | total_kwh | Import | Counter | EC_CounterVal | Bezug | Zaehlerstand
      | 1_8_0 | 1.8.0 | SML.Total_in | Total | Energy_in
  further_channels: [1]
  rules:
    - topic: &topic '/(SENSOR|STATUS(0|8|10))$'
      within: [ENERGY, StatusSNS.ENERGY]
      when: Power | ActivePower
      ts: *time
      power_w: Power | ActivePower
      current_a: [Current, 'Current_L2?', 'Current_L3?']
      voltage_v: Voltage
      reactive_var: ReactivePower
    # A smart meter reader's script names the object and its keys. These are the usual names.
    - topic: *topic
      within: ['*', 'StatusSNS.*']
      ts: *time
      counter: *counter
      total:
        power_w: >-
          Power_curr | Power_cur | Power_total | Power_Use_Sum | Power | curr_w | Watt_Summe | Watt
          | current_power | active_power | actual_power | ActivePower | total_power | EC_PowerVal
          | Leistung | Wirkleistung | aktuelle_wirkleistung | Momentanleistung | 16_7_0 | 16.7.0 | P
      power_w:
        - Power_L1 | Power_p1 | Watt_L1 | 36_7_0
        - Power_L2 | Power_p2 | Watt_L2 | 56_7_0
        - Power_L3 | Power_p3 | Watt_L3 | 76_7_0
      import_w: Power_in | Power_import | P_in
      export_w: Power_out | Power_export | P_out
      current_a:
        - Current_L1 | Curr_p1 | Amperage_L1?
        - Current_L2 | Curr_p2 | Amperage_L2?
        - Current_L3 | Curr_p3 | Amperage_L3?

shelly:
  recognise: '^(.+/events/rpc$|.+/status(?=/(?:em|em1|pm1):\d$))'
  availability: ['(.+?)(?:/events(?:/rpc)?|/status(?:/.+)?)?', '\1/online']
  channel_in_topic: '/status/(?:em1|pm1|switch):(\d)$'
  on_change: true
  own_paths: {ts: params.ts, within: ['', params]}
  further_channels: [1, 2]
  rules:
    - &three_phases
      topic: '/status/em:0$'
      total: {power_w: total_act_power, current_a: total_current}
      power_w: [a_act_power, b_act_power, c_act_power]
      current_a: [a_current, b_current, c_current]
      voltage_v: [a_voltage, b_voltage, c_voltage]
    - &one_phase
      topic: '/status/(em1|pm1):{channel}$'
      power_w: act_power | apower
      current_a: current
      voltage_v: voltage
    - {<<: *one_phase, topic: '/status/switch:{channel}$', plug: true}
    - {<<: *three_phases, topic: '/events/rpc$', ts: params.ts, within: 'params.em:0'}
    - &notified
      <<: *one_phase
      topic: '/events/rpc$'
      ts: params.ts
      within: ['params.em1:{channel}', 'params.pm1:{channel}']
    - {<<: *notified, within: 'params.switch:{channel}', plug: true}

shelly-gen1:
  recognise: '^(.+)/emeter/\d/power$'
  availability: ['(.+?)(?:/(?:emeter|relay)(?:/.+)?)?', '\1/online']
  channel_in_topic: '/(?:emeter|relay)/(\d)(?:/|$)'
  phases: {'shellyem3|shelly3em': [0, 1, 2]}
  further_channels: [1, 2]
  rules:
    - {topic: '/emeter/{channel}/power$', power_w: .}
    - {topic: '/relay/{channel}/power$', power_w: ., plug: true}
    - {topic: '/emeter/{channel}/current$', current_a: .}
    - {topic: '/emeter/{channel}/voltage$', voltage_v: .}
    - {topic: '/emeter/{channel}/reactive_power$', reactive_var: .}

zigbee2mqtt:
  recognise: '^(zigbee2mqtt/.+)$'
  availability: ['(.+)', '\1/availability']
  below: false  # friendly names may hold a slash
  own_paths: {ts: last_seen}
  channel: a
  on_change: true
  further_channels: [b]
  rules:
    - {topic: '/bridge/|/(set|get)(/|$)|/availability$', ignore: true}
    - when: power_c | power_l3
      ts: last_seen
      total: {power_w: total_power | power}
      power_w: [power_a | power_l1, power_b | power_l2, power_c | power_l3]
      current_a: [current_a | current_l1, current_b | current_l2, current_c | current_l3]
      voltage_v: [voltage_a | voltage_l1, voltage_b | voltage_l2, voltage_c | voltage_l3]
    - when: power_{channel}  # a clamp: the suffix is its channel
      ts: timestamp_{channel} | last_seen
      power_w: power_{channel}
      direction: energy_flow_{channel}
      current_a: current_{channel}
      voltage_v: voltage
    - when: power | total_power | current
      ts: last_seen
      total: {power_w: total_power}
      power_w: [power, 'power_phase_b?', 'power_phase_c?']
      direction: energy_flow
      current_a: [current, 'current_phase_b?', 'current_phase_c?']
      voltage_v: [voltage, 'voltage_phase_b?', 'voltage_phase_c?']
      reactive_var: [power_reactive, 'power_reactive_phase_b?', 'power_reactive_phase_c?']

ha-statestream:
  recognise: '^((?:homeassistant|ha|hass|statestream)[^/]*/sensor/[^/]*(?:power|watt|leistung|vermogen|puissance)[^/]*/state)$'
  below: false
  by_name: true
  on_change: true
  # The payload has no unit, so the sensor's name says what it is.
  rules: &sensors
    - topic: '/(binary_sensor|text_sensor|switch|light|number|select|button)/[^/]+/\w+$|/(status|debug|config)$'
      ignore: true
    - {topic: '(factor|apparent)[^/]*/state$', ignore: true}
    - {topic: '(?<![a-z])reactive(?![^/]*energy)[^/]*/state$', reactive_var: .}
    - {topic: '(?<![a-z])(current|amps?|amperage)([_-](phase[_-])?(l?\d|[abc]|total))?/state$', current_a: .}
    - {topic: '(?<![a-z])(voltage|volts?)([_-](phase[_-])?(l?\d|[abc]))?/state$', voltage_v: .}
    - {topic: '(?<![a-z])kw/state$', power_w: ., unit: kW}
    - {topic: '(?<![a-z])(power|watts?|w)([_-](phase[_-])?(l?\d|[abc]))?/state$', power_w: .}
    - topic: >-
        (?<![a-z])(energy|k?wh|daily|today|yesterday|frequency|temp|temperature|humidity|pressure|signal|rssi|wifi|uptime|level|soc|price|cost|tariff|gas|water|illuminance|failures?|pf|voltage|battery(?=/))(?![a-z])[^/]*/state$
      ignore: true
    - {topic: '/state$', power_w: .}
    - {topic: '/sensor/[^/]+/[^/]+$', ignore: true}  # an attribute, or the time of a change
    - {topic: /, power_w: power, current_a: current, voltage_v: voltage}  # JSON built by hand

esphome:
  recognise: '^(.+/sensor/[^/]*(?:power|watt|leistung|vermogen|puissance)[^/]*/state)$'
  availability: ['(.+)/sensor/[^/]+/state', '\1/status']
  below: false
  by_name: true
  hold_s: 300
  rules: *sensors

dsmr-reader:
  recognise: '^(dsmr/json$|dsmr/raw$|dsmr/reading(?=/electricity_currently_))'
  on_change: true  # with its cache turned on
  own_paths: {ts: timestamp, unit: kW}
  rules:
    - {topic: '/electricity_currently_delivered$', import_w: ., unit: kW}
    - {topic: '/electricity_currently_returned$', export_w: ., unit: kW}
    - {topic: '/phase_power_current_l(?P<phase>[123])$', current_a: '.?'}
    - {topic: '/phase_voltage_l(?P<phase>[123])$', voltage_v: '.?'}
    - ts: timestamp
      unit: kW
      total:  # the numbers are the same registers in a raw telegram
        import_w: electricity_currently_delivered | 1.7.0
        export_w: electricity_currently_returned | 2.7.0
      import_w: ['phase_currently_delivered_l1?', 'phase_currently_delivered_l2?', 'phase_currently_delivered_l3?']
      export_w: ['phase_currently_returned_l1?', 'phase_currently_returned_l2?', 'phase_currently_returned_l3?']
      current_a: ['phase_power_current_l1 | 31.7.0?', 'phase_power_current_l2 | 51.7.0?', 'phase_power_current_l3 | 71.7.0?']
      voltage_v: ['phase_voltage_l1 | 32.7.0?', 'phase_voltage_l2 | 52.7.0?', 'phase_voltage_l3 | 72.7.0?']

emonhub:
  recognise: '^(emon/[^/]+)(?:/(?:power|P)\d)?$'
  own_paths: {ts: time}
  channel: 1
  channel_in_topic: '/(?:power|P)(\d+)$'
  further_channels: [2]
  rules:
    - {topic: '/(power|P){channel}$', power_w: .}
    - {topic: '/vrms$', voltage_v: .}
    - {topic: '/rx/[^/]+/values$', power_w: '{channel}'}
    - {ts: time, power_w: 'power{channel} | P{channel}', voltage_v: Vrms | V1}

glow:
  recognise: '^(glow/[^/]+/SENSOR/electricitymeter)$'
  own_paths: &glow
    ts: electricitymeter.timestamp
    unit: kW
    unit_at: electricitymeter.power.units
    missing: [-8388.608, -8388608]
  rules:
    - <<: *glow
      power_w: electricitymeter.power.value

amsreader:
  recognise: '^(.+?)(?:/list\d|/meter/(?:im|ex)port/active)?$'
  availability: ['(.+?)(?:/list\d|/meter)?', '\1/status']
  on_change: true  # in raw mode
  own_paths: {ts: t}
  rules:
    - {topic: '/meter/import/active$', import_w: .}
    - {topic: '/meter/export/active$', export_w: .}
    - {topic: '/meter/l(?P<phase>[123])/current$', current_a: .}
    - {topic: '/meter/l(?P<phase>[123])/voltage$', voltage_v: .}
    - when: P | PO
      within: [data, '']
      ts: t
      import_w: P
      export_w: PO
      current_a: ['I1?', 'I2?', 'I3?']
      voltage_v: ['U1?', 'U2?', 'U3?']
      reactive_var: ['Q?', '-QO?']
