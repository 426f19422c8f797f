import:
  proto: [dojo.proto]
actor_classes:
  - {name: pupil, observation: {space: dojo.Lesson}, action: {space: dojo.Answer}}
implementations:
  environments:
    school: "dojo:school"
  actors:
    pupil: "dojo:pupil"
    teacher: "dojo:teacher"
    batched: "dojo:batched"
    patient: "dojo:patient"
    broken: "dojo:broken"
trial_params:
  environment: {implementation: school}
  actors:
    - {name: ana, actor_class: pupil, implementation: pupil}
    - {name: bo, actor_class: pupil, implementation: pupil}
scenarios:
  taught:
    extends: default
    actors:
      - {name: ana, coach: teacher}
  strict:
    extends: taught
    actors:
      - {name: ana, coach: {config: {praise: 3}}}
  namesake:
    extends: default
    actors:
      - {name: ana.coach, actor_class: pupil, implementation: pupil}
