import: {proto: [strongroom.proto]}
actor_classes:
  - {name: guest, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations:
  environments:
    gate: {run: "gymnasium:strongroom_code:Gate", args: {hf_token: SECRET-listed}}
    typed: {run: "strongroom_code:typed", config_type: Access}
  actors:
    caller: {run: "strongroom_code:caller", config: {api_key: SECRET-actor}}
scenarios:
  gate:
    environment:
      implementation: gate
      config: {servers: [{url: "https://ana:SECRET-login@localhost", Password: SECRET-nested}]}
  typed:
    environment:
      implementation: typed
      config:
        apiKey: SECRET-typed
        private_key: U0VDUkVULWJ5dGVz
        accounts: [{user: ana, password: SECRET-account}]
        headers: {X-API-Key: SECRET-header, Accept: json}
        extra: {hf_token: SECRET-struct}
        token: 03
    actors: [{name: ana, actor_class: guest, implementation: caller}]
