# A bandit that learns, written for Cogment: `cogment launch launch.yaml PORT`.
# Only the directory, on PORT, has a known address. Everything else is found through it.
global:
  environment:
    COGMENT_DIRECTORY_ENDPOINT: "grpc://127.0.0.1:{{.__1}}"

scripts:
  directory:
    # With the lag, an inquiry waits for a service that is still starting.
    commands: [[cogment, services, directory, "--port={{.__1}}", --registration_lag=60]]
    ready_output: 'Listening \[port:{{.__1}}\]'
  orchestrator:
    depends_on: [directory]
    commands:
      - [cogment, services, orchestrator, --lifecycle_port=0, --actor_port=0, --directory_registration_host=127.0.0.1]
    ready_output: Trial Lifecycle service active
  datastore:
    depends_on: [directory]
    commands: [[cogment, services, trial_datastore, --port=0, --directory_registration_host=127.0.0.1]]
  registry:
    depends_on: [directory]
    commands:
      - [cogment, services, model_registry, --port=0, --archive_dir=., --directory_registration_host=127.0.0.1]
  players:
    depends_on: [directory]
    commands: [[python3, players.py]]
  learner:
    depends_on: [orchestrator, datastore, registry, players]
    commands: [[python3, learner.py]]
