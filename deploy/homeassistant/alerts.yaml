blueprint:
  name: wattsplit alerts
  description: Tells your phone that a wash has finished, an oven was left on, or a fridge has stopped.
  domain: automation
  input:
    meters:
      name: Meters
      description: The Alert entity of each wattsplit meter
      selector:
        entity:
          multiple: true
          filter: {domain: event, integration: mqtt}
    phones:
      name: Phones
      description: The notify entity of each phone, or of anything else that takes messages
      selector:
        entity:
          multiple: true
          filter: {domain: notify}
    kinds:
      name: Alerts to send
      default: [finished, left_on, stopped, always_on_rose]
      selector:
        select:
          multiple: true
          options:
            - {value: finished, label: "A dishwasher, washer or dryer has finished"}
            - {value: left_on, label: "An oven, iron or heater was left on"}
            - {value: stopped, label: "A fridge has stopped, or never rests"}
            - {value: always_on_rose, label: "Always-on has risen"}
            - {value: signal, label: "Something is wrong with the meter"}

mode: queued

variables:
  kinds: !input kinds

# An entity that comes back after a restart shows its last alert again. That is no news.
triggers:
  - trigger: state
    entity_id: !input meters
    not_from: unavailable
    not_to: [unavailable, unknown]

conditions:
  - condition: template
    value_template: >-
      {{ trigger.from_state is not none and trigger.to_state is not none
         and trigger.to_state.attributes.get('event_type') in kinds
         and trigger.to_state.attributes.get('id') != trigger.from_state.attributes.get('id') }}

actions:
  - action: notify.send_message
    target:
      entity_id: !input phones
    data:
      title: "{{ trigger.to_state.name }}"
      message: "{{ trigger.to_state.attributes.text }}"
