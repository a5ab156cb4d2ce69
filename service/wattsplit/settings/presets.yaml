# Each preset is a `Preset` of settings.py, and docs/meters.md explains the paths.
# In a path, `a | b` is the first that is there, `?` marks a phase that a meter may lack,
# and `.` is the whole payload. `init` tries the presets in this order.

tasmota:
  recognise: '^(tele/.+/SENSOR|.+/tele/SENSOR)$'
  availability: ['(.*?)(?:/SENSOR)?', '\1/LWT']
  power_topic: /SENSOR$
  hint: give its path with power_w. A smart meter sends only kWh until its PIN is entered.
  hold_s: 630  # two of its default 300 s periods
  own_paths:
    within: ['*', '', 'StatusSNS']
    ts: &time Epoch | StatusSNS.Epoch | Time | StatusSNS.Time
    counter: &counter >-
      Total_in | E_in | total_kwh | Import | Counter | EC_CounterVal | Zaehlerstand | Bezug
      | 1_8_0 | 1.8.0 | SML.Total_in | Total | Energy_in | TotalIn | kWh_IN | enrg_imp | counter_pos
  further_channels: [1]
  rules:
    - &energy
      topic: &topic '/(SENSOR|STATUS(0|8|10))$'
      within: [ENERGY, StatusSNS.ENERGY]
      when: ImportActive
      import_kwh: ImportActive
      export_kwh: ExportActive
      ts: *time
      power_w: Power | ActivePower
      current_a: [Current, 'Current_L2?', 'Current_L3?']
      voltage_v: Voltage
      reactive_var: ReactivePower
    # Where Tasmota does the counting, as in a Shelly 3EM, Total runs back during export.
    - {<<: *energy, when: CurrentNeutral, import_kwh: [Total, 'ExportActive?']}
    # Elsewhere it may or may not, so ExportActive cannot be taken from it.
    - {<<: *energy, when: Power | ActivePower, import_kwh: Total, export_kwh: 'Supply?'}
    # A smart meter reader's script names the object and its keys, and gives no unit. These
    # follow the scripts in Tasmota's manual. First come those whose other keys tell of kW or Wh.
    - &sml
      topic: *topic
      within: [Haus, '*', 'StatusSNS.*']
      ts: *time
      counter: *counter
      when: ReaktivePower_Total | M1_PRMS_total | kW_L1+L2+L3 | 16-7-0 | L1_TE
      unit: kW
      total:
        power_w: Power_Total | M1_PRMS_total | kW_L1+L2+L3 | 16-7-0 | T_P
        import_kwh: &counted_in >-
          Total_in | TotalIn | E_in | total_kwh | EnergyIn | energy_imported | kWh_IN | enrg_imp
          | total_consumed_kwh | counter_pos | pos_wirk_tariflos | Power_total_in | energy_sum
          | Real_energy_consumed | Verbrauch_Summe | Total_Summe | Power_Sum | Gesamtverbrauch
          | Zaehlerstand | EC_CounterVal | Energy_Tot | eti180 | Timp | Imp | 1_8_0 | 1-8-0
          | ImportActive | energy_import | Bezug_Summe | 1.8.0 | Counter | energy | total
        export_kwh: &counted_out >-
          Total_out | TotalOut | E_out | export_total_kwh | total_kwh_out | EnergyOut | en_out
          | energy_exported | kWh_OUT | enrg_exp | total_delivered_kwh | counter_neg
          | neg_wirk_tariflos | Power_total_out | energy_supply | Real_energy_delivered
          | Einspeisung_Summe | Gesamteinspeisung | Einspeisung_ges | Einspeisung
          | Energy_Tot_Export | eto280 | Texp | ExportActive | energy_export | 2_8_0 | 2-8-0 | 2.8.0
      import_kwh: [total_day_kwh, total_night_kwh]
      current_a:
        - Current_L1 | Curr_p1 | Amperage_L1?
        - Current_L2 | Curr_p2 | Amperage_L2?
        - Current_L3 | Curr_p3 | Amperage_L3?
    - &other_keys
      <<: *sml
      when: kW_IN | kW_OUT | pwr_imp | pwr_exp
      total: {import_kwh: *counted_in, export_kwh: *counted_out}
      import_w: kW_IN | pwr_imp
      export_w: kW_OUT | pwr_exp
    - {<<: *other_keys, within: ma105, when: null, import_w: power_import, export_w: power_export}
    - &signed_kw {<<: *other_keys, when: '1_7_0', also: '13_7_0', power_w: '1_7_0', import_w: [], export_w: []}
    - {<<: *signed_kw, within: MBUS, also: []}
    - <<: *signed_kw  # a Landis+Gyr E350, whose object has no name
      within: ''
      when: ..Power_in
      also: [..Total_in, '!..Power_out | ..Total_out']
      power_w: ..Power_in
      counter: ..Total_in
      total: {import_kwh: ..Total_in}
    - &watts {<<: *signed_kw, within: LK13BE, when: current, also: [], power_w: current, unit: W}
    - {<<: *watts, within: '*', when: PFactor_P1, power_w: Power_P1}  # it has one phase
    - {<<: *watts, within: SM, when: '1_8_0', also: '16_7_0', power_w: '16_7_0', energy_unit: Wh}
    - &whole
      <<: *sml
      when: null
      also: *counted_in
      unit: W
      total:
        power_w: >-
          Power_curr | Power_cur | Power_total | Power_Use_Sum | Power | curr_w | Watt_Summe | Watt
          | current_power | active_power | actual_power | ActivePower | total_power | EC_PowerVal
          | Leistung | Wirkleistung | aktuelle_wirkleistung | Momentanleistung | 16_7_0 | 16.7.0 | P
          | Active_power_Total | Total_Grid_Power | CurrPower | current_consumption | DDM_Power
          | Momentanwirkleistung | Momentanverbrauch | P_tot | P_L1_L2_L3 | pt
          | effective_power | Leistung_Total
        import_kwh: *counted_in
        export_kwh: *counted_out
      power_w:
        - &l1 Power_L1 | Power_p1 | Watt_L1 | 36_7_0 | Real_power_L1-N
        - Power_L2 | Power_p2 | Watt_L2 | 56_7_0 | Real_power_L2-N?
        - Power_L3 | Power_p3 | Watt_L3 | 76_7_0 | Real_power_L3-N?
      import_w: Power_in | Power_import | P_in | PowerIN | pimport | 1_7_0 | 1.7.0 | +P
      export_w: Power_out | Power_export | P_out | PowerOUT | pexport | 2_7_0 | 2.7.0 | -P | Einspeiseleistung
    - <<: *whole  # with no counter, it may be one phase that is sent as soon as it is read
      also: []
      power_w:
        - *l1
        - Power_L2 | Power_p2 | Watt_L2 | 56_7_0 | Real_power_L2-N
        - Power_L3 | Power_p3 | Watt_L3 | 76_7_0 | Real_power_L3-N

shelly:
  recognise: '^(.+/events/rpc$|.+/status(?=/(?:em|em1|pm1|switch):\d$))'
  power_topic: '/status/(em:0|(em1|pm1):{channel})$'
  hint: check the device's profile, and `channel`
  availability: ['(.+?)(?:/events(?:/rpc)?|/status(?:/.+)?)?', '\1/online']
  channel_in_topic: '/status/(?:em1|pm1|switch):(\d)$'
  on_change: true
  own_paths: {ts: params.ts, within: ['', params]}
  further_channels: [0, 1, 2, 3]  # a relay is read only when its channel is given
  rules:
    - &three_phases
      topic: '/status/em:0$'
      total: {power_w: total_act_power, current_a: total_current}
      power_w: ['a_act_power?', 'b_act_power?', 'c_act_power?']
      current_a: [a_current, b_current, c_current]
      voltage_v: [a_voltage, b_voltage, c_voltage]
      energy_unit: Wh
    - &one_phase
      topic: '/status/(em1|pm1):{channel}$'
      power_w: act_power | apower
      current_a: current
      voltage_v: voltage
      import_kwh: [aenergy.total, '-ret_aenergy.total?']  # aenergy counts both ways
      export_kwh: ret_aenergy.total
      energy_unit: Wh
    - {<<: *one_phase, topic: '/status/switch:{channel}$', plug: true}
    - {topic: '/status/emdata:0$', import_kwh: total_act, export_kwh: total_act_ret, energy_unit: Wh}
    - topic: '/status/em1data:{channel}$'
      import_kwh: total_act_energy
      export_kwh: total_act_ret_energy
      energy_unit: Wh
    # A notification holds only what has changed, of any of the components.
    - <<: [&event {topic: '/events/rpc$', ts: params.ts, energy_unit: Wh}, *three_phases]
      within: 'params.em:0'
      power_w: [a_act_power, b_act_power, c_act_power]
      import_kwh: &import params.emdata:0.total_act
      export_kwh: &export params.emdata:0.total_act_ret
    - <<: [*event, *one_phase]
      within: 'params.em1:{channel}'
      import_kwh: &import_1 'params.em1data:{channel}.total_act_energy'
      export_kwh: &export_1 'params.em1data:{channel}.total_act_ret_energy'
    - &notified
      <<: [*event, *one_phase]
      within: 'params.pm1:{channel}'
      when: apower | current | voltage | aenergy | ret_aenergy
      import_kwh: [aenergy.total, -ret_aenergy.total]
    - {<<: *notified, within: 'params.switch:{channel}', plug: true}
    - {<<: *event, import_kwh: *import, export_kwh: *export}
    - {<<: *event, import_kwh: *import_1, export_kwh: *export_1}

shelly-gen1:
  recognise: '^(.+)/(?:emeter|relay)/\d/power$'
  power_topic: '/emeter/{channel}/power$'
  availability: ['(.+?)(?:/(?:emeter|relay)(?:/.+)?)?', '\1/online']
  channel_in_topic: '/(?:emeter|relay)/(\d)(?:/|$)'
  phases: {'shellyem3|shelly3em': [0, 1, 2]}
  further_channels: [0, 1, 2]
  rules:
    - {topic: '/emeter/{channel}/power$', power_w: .}
    - {topic: '/relay/{channel}/power$', power_w: ., plug: true}
    - {topic: '/emeter/{channel}/current$', current_a: .}
    - {topic: '/emeter/{channel}/voltage$', voltage_v: .}
    - {topic: '/emeter/{channel}/reactive_power$', reactive_var: .}
    - {topic: '/emeter/{channel}/total$', import_kwh: ., energy_unit: Wh}
    - {topic: '/emeter/{channel}/total_returned$', export_kwh: ., energy_unit: Wh}

zigbee2mqtt:
  recognise: '^(zigbee2mqtt/.+)$'
  availability: ['(.+)', '\1/availability']
  below: false  # friendly names may hold a slash
  own_paths: {ts: last_seen}
  channel: a
  on_change: true
  cached: true
  further_channels: [b, l2, 2]
  hint: give its path with power_w, or its suffix as `channel`
  rules:
    - {topic: '/bridge/|/(set|get)(/|$)|/availability$', ignore: true}
    - when: power_c | power_l3 | power_x | power_y | power_z | power_phase_a
      ts: last_seen
      total:
        power_w: total_power | total_active_power | power
        import_kwh: &energy_in energy | total_energy
        export_kwh: &energy_out produced_energy | energy_produced
      import_kwh: [energy_a | energy_l1, energy_b | energy_l2, energy_c | energy_l3]
      power_w:
        - power_a | power_l1 | power_x | power_phase_a
        - power_b | power_l2 | power_y | power_phase_b
        - power_c | power_l3 | power_z | power_phase_c
      current_a:
        - current_a | current_l1 | current_x | current_phase_a
        - current_b | current_l2 | current_y | current_phase_b
        - current_c | current_l3 | current_z | current_phase_c
      voltage_v:
        - voltage_a | voltage_l1 | voltage_x | voltage_phase_a
        - voltage_b | voltage_l2 | voltage_y | voltage_phase_b
        - voltage_c | voltage_l3 | voltage_z | voltage_phase_c
    - when: power_{channel}  # a clamp: the suffix is its channel
      ts: timestamp_{channel} | last_seen
      power_w: power_{channel}
      direction: energy_flow_{channel}
      import_kwh: energy_{channel}
      export_kwh: energy_produced_{channel} | produced_energy_{channel}
      current_a: current_{channel}
      voltage_v: voltage_{channel} | voltage
    - when: power_l1 | power_1  # the first of two clamps, by its other names
      also: '!power | total_power'
      ts: last_seen
      power_w: power_l1 | power_1
      import_kwh: energy_l1 | energy_1
      current_a: current_l1 | current_1
      voltage_v: voltage_l1 | voltage_1 | voltage
    - when: power | total_power | total_active_power | active_power | current
      ts: last_seen
      total: {power_w: total_power | total_active_power | active_power}
      power_w: [power, 'power_phase_b?', 'power_phase_c?']
      direction: energy_flow
      import_kwh: *energy_in
      export_kwh: *energy_out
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
  standing_parts: true
  power_topic: '/(json|raw|electricity_currently_(delivered|returned))$'
  hint: publish electricity_currently_delivered and electricity_currently_returned by those names
  own_paths: {ts: timestamp, unit: kW}
  rules:
    - {topic: '/electricity_currently_delivered$', import_w: ., unit: kW}
    - {topic: '/electricity_currently_returned$', export_w: ., unit: kW}
    - {topic: '/phase_power_current_l(?P<phase>[123])$', current_a: '.?'}
    - {topic: '/phase_voltage_l(?P<phase>[123])$', voltage_v: '.?'}
    - {topic: '/electricity_delivered_(?P<phase>[12])$', parts: 2, import_kwh: .}
    - {topic: '/electricity_returned_(?P<phase>[12])$', parts: 2, export_kwh: .}
    - &telegram  # by OBIS code
      when: 16.7.0 | 36.7.0
      unit: kW
      total: {power_w: 16.7.0, import_kwh: 1.8.0, export_kwh: 2.8.0}
      power_w: [36.7.0, '56.7.0?', '76.7.0?']
      current_a: ['31.7.0?', '51.7.0?', '71.7.0?']
      voltage_v: ['32.7.0?', '52.7.0?', '72.7.0?']
      import_kwh: [1.8.1, '1.8.2?', '1.8.3?', '1.8.4?']
      export_kwh: [2.8.1, '2.8.2?', '2.8.3?', '2.8.4?']
    - <<: *telegram
      when: 1.7.0 | 2.7.0 | 21.7.0 | 41.7.0 | 61.7.0
      total: {import_w: 1.7.0, export_w: 2.7.0, import_kwh: 1.8.0, export_kwh: 2.8.0}
      power_w: []
      import_w: ['21.7.0?', '41.7.0?', '61.7.0?']
      export_w: ['22.7.0?', '42.7.0?', '62.7.0?']
    - {<<: *telegram, when: 15.7.0, power_w: 15.7.0}  # which has no sign on some meters
    - ts: timestamp
      unit: kW
      total:
        import_w: electricity_currently_delivered
        export_w: electricity_currently_returned
      import_kwh: [electricity_delivered_1, electricity_delivered_2]
      export_kwh: [electricity_returned_1, electricity_returned_2]
      import_w: ['phase_currently_delivered_l1?', 'phase_currently_delivered_l2?', 'phase_currently_delivered_l3?']
      export_w: ['phase_currently_returned_l1?', 'phase_currently_returned_l2?', 'phase_currently_returned_l3?']
      current_a: ['phase_power_current_l1?', 'phase_power_current_l2?', 'phase_power_current_l3?']
      voltage_v: ['phase_voltage_l1?', 'phase_voltage_l2?', 'phase_voltage_l3?']

emonhub:
  recognise: '^(emon/[^/]+)(?:/(?:power|P)\d)?$'
  power_topic: '^(?=[^/]+/[^/]+$){topic}$|/(power|P){channel}$|/values$'
  hint: choose its input with `channel`, or give its path with power_w
  own_paths: {ts: time}
  channel: 1
  channel_in_topic: '/(?:power|P)(\d+)$'
  further_channels: [2]
  rules:
    - {topic: '/(power|P){channel}$', power_w: .}
    - {topic: '/vrms$', voltage_v: .}
    - {topic: '/rx/[^/]+/values$', is_emon_frame: true, power_w: 'P{channel}', voltage_v: vrms}
    - {topic: '/E{channel}$', import_kwh: ., energy_unit: Wh}
    - ts: time
      power_w: power{channel} | P{channel}
      voltage_v: Vrms | V1
      import_kwh: E{channel}
      energy_unit: Wh

glow:
  recognise: '^(glow/[^/]+/SENSOR/electricitymeter)$'
  power_topic: /electricitymeter$
  own_paths: &glow
    ts: electricitymeter.timestamp
    unit: kW
    unit_at: electricitymeter.power.units
    missing: [-8388.608, -8388608]
  rules:
    - <<: *glow
      power_w: electricitymeter.power.value
      import_kwh: electricitymeter.energy.import.cumulative
      export_kwh: electricitymeter.energy.export.cumulative

victron:
  recognise: '^((?:.+/)?N/[^/]+)/system/0/(?:Ac/(?:Grid|PvOn\w+)/L\d|Dc/(?:Pv|Battery))/Power$'
  keepalive: ['(.*?)\bN/([^/]+).*', '\1R/\2/keepalive']
  trees: {'\bN/[^/]+$': [system/0/Ac, system/0/Dc, grid]}
  power_topic: /system/0/Ac/Grid/L1/Power$
  on_change: true
  rules:
    - {topic: '/system/0/Ac/Grid/L1/Power$', is_sparse: true, power_w: value}
    - {topic: '/system/0/Ac/Grid/L(?P<phase>[23])/Power$', is_sparse: true, power_w: 'value?'}
    - {topic: '/system/0/Ac/Grid/L(?P<phase>[123])/Current$', is_sparse: true, current_a: 'value?'}
    - &pv {topic: '/system/0/Dc/Pv/Power$', is_sparse: true, pv_w: 'value?'}
    - {<<: *pv, topic: '/system/0/Ac/PvOnGrid/L(?P<phase>[123])/Power$', parts_before: 1}
    - {<<: *pv, topic: '/system/0/Ac/PvOnOutput/L(?P<phase>[123])/Power$', parts_before: 4}
    - {<<: *pv, topic: '/system/0/Ac/PvOnGenset/L(?P<phase>[123])/Power$', parts_before: 7}
    - {topic: '/system/0/Dc/Battery/Power$', is_sparse: true, battery_w: '-value?'}
    - {topic: '^(?={topic}(/Ac/Power)?$).*/grid/\d+/Ac/Power$', power_w: value}  # the meter alone
    - {topic: '/grid/\d+/Ac/Energy/Forward$', import_kwh: value}
    - {topic: '/grid/\d+/Ac/Energy/Reverse$', export_kwh: value}

evcc:
  recognise: '^(.+)/site/(?:grid/power|gridPower|pvPower|battery/power|batteryPower)$'
  availability: ['(.+?)(?:/site(?:/.+)?)?', '\1/status']
  trees:  # its forecasts are thousands of messages
    '^(?!.*/site\b)':
      [site/grid, site/gridPower, site/gridEnergy, site/gridCurrents, site/pvPower,
       site/battery/power, site/batteryPower]
  power_topic: '/site/grid/?power$'
  rules:  # older releases have no slash
    - {topic: '/site/grid/?power$', power_w: .}
    - {topic: '/site/pvPower$', pv_w: .}
    - {topic: '/site/battery/?power$', battery_w: .}
    - {topic: '/site/grid/?currents/l?(?P<phase>[123])$', is_sparse: true, current_a: .}
    - {topic: '/site/grid/?energy$', import_kwh: .}
    - {topic: '/site/grid/returnEnergy$', export_kwh: .}

opendtu:
  recognise: '^(.+/ac/power)$'
  availability: ['(.+?)(?:/[0-9a-f]{12})?(?:/(?:ac|0)/power)?', '\1/dtu/status']
  trees: {'/[0-9a-f]{12}$': 0/power, '^(?!.*/power$)': ac/power}
  # All its inverters together, or the one whose serial number ends the topic.
  power_topic: &total '^(?={topic}(/ac/power|/0/power)?$).*/(ac|0)/power$'
  rules:
    - {topic: *total, pv_w: .}

iotawatt:  # its answer to /status?inputs&outputs, published by any bridge
  recognise: '(?i)^(.*iotawatt.*)$'
  below: false
  hint: define an output named Mains, or give outputs' names or inputs' numbers as `channel`
  channel: mains
  further_channels: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
  rules:
    - when: &mains outputs.name=Mains.value | outputs.name=Main.value | outputs.name=Grid.value
      power_w: *mains
      pv_w: outputs.name=Solar.value | outputs.name=PV.value
      voltage_v: &volts inputs.channel=0.Vrms
    - when: &chosen 'outputs.name={channel}.value | inputs.channel={channel}.Watts'
      power_w: *chosen
      voltage_v: *volts

amsreader:
  recognise: '^(.+?)(?:/list\d|/meter/(?:im|ex)port/active)?$'
  availability: ['(.+?)(?:/list\d|/meter)?', '\1/status']
  on_change: true  # in raw mode
  cached: true
  power_topic: '^(?!.*/meter/){topic}$|/list\d$'
  own_paths: {ts: t}
  rules:
    - {topic: '/meter/import/active$', import_w: .}
    - {topic: '/meter/export/active$', export_w: .}
    - {topic: '/meter/l(?P<phase>[123])/current$', current_a: .}
    - {topic: '/meter/l(?P<phase>[123])/voltage$', voltage_v: .}
    - {topic: '/meter/import/active/accumulated$', import_kwh: .}
    - {topic: '/meter/export/active/accumulated$', export_kwh: .}
    - when: P | PO
      within: [data, '']
      ts: t
      import_w: P
      export_w: PO
      import_kwh: tPI
      export_kwh: tPO
      current_a: ['I1?', 'I2?', 'I3?']
      voltage_v: ['U1?', 'U2?', 'U3?']
      reactive_var: ['Q?', '-QO?']
