import:
  proto: [lounge.proto]

actor_classes:
  - name: talker
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
  - name: clerk
    observation: {space: lounge.Order}
    action: {space: lounge.Order}

implementations:
  environments:
    talk: {run: "lounge:talk"}
    cards: {run: "lounge:cards"}
    markup: {run: "lounge:markup"}
    corridor: {run: "lounge:corridor"}
    echo: {run: "lounge:echo"}
    tour: {run: "lounge:tour"}
    race: {run: "lounge:race"}
    counter: {run: "lounge:counter", config_type: lounge.Order}
  actors:
    parrot: {run: "lounge:parrot", classes: [talker]}
    plotter: {run: "lounge:plotter", classes: [talker]}
    clumsy: {run: "lounge:clumsy", classes: [talker]}

trial_params:
  max_ticks: 20
  environment: {implementation: talk}
  actors:
    - {name: guest, actor_class: talker, implementation: parrot}

scenarios:
  echo:
    extends: default
    environment: {implementation: echo}
  tour:
    extends: default
    instructions: Follow the guide.
    controls:
      left: {action: left, keys: [left]}
      right: {action: right, keys: [right]}
    environment: {implementation: tour}
  cards:
    environment: {implementation: cards}
    actors:
      - {name: ana, actor_class: talker, implementation: parrot}
      - {name: bo, actor_class: talker, implementation: plotter}
  markup:
    name: <img src=x onerror=ran()>name
    description: <script>ran()</script>description
    tags: [<img src=x onerror=ran()>tag]
    environment: {implementation: markup}
    actors:
      - {name: <img src=x onerror=ran()>, actor_class: talker, implementation: parrot}
      - {name: constructor, actor_class: talker, implementation: clumsy}
  race:
    description: "Two **teams** race.\n\n- Blue is faster"
    max_ticks: 600
    environment: {implementation: race}
    teams: {red: [ana], blue: [bo]}
    actors:
      - {name: ana, actor_class: talker, implementation: parrot}
      - {name: bo, actor_class: talker, implementation: parrot}
  counter:
    environment: {implementation: counter, config: {ticket: 1}}
    actors:
      - {name: clerk, actor_class: clerk, implementation: random}
  corridor:
    instructions: |
      Walk **up and down**, as `<b>far</b>` as you like.

      1. Hold a key.
      2. Read [the rules](https://example.com/rules), and not [these](javascript:ran()).
    controls:
      left: {action: left, keys: [left]}
      right: {action: right, keys: [right]}
      leap: {action: leap, keys: [right+space]}
      stay: {action: stay, idle: true}
    max_ticks: 0
    environment: {implementation: corridor}
    actors:
      - {name: walker, actor_class: talker, implementation: parrot}
