# Try it:  trialyard run --samples 4 --vary actors.solver.implementation=small,large    pytest

actor_classes:
  - name: pupil
    observation: {space: trialyard.v1.Value}  # plain Python values, with no proto
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    quiz: "quiz:quiz"
  actors:
    small: "quiz:small"
    large: "quiz:large"
    # A language model on any server with OpenAI's API. It needs the extra `llm`.
    # model:
    #   run: "llm:qwen2.5:0.5b"
    #   base_url: "http://127.0.0.1:11434/v1"
    #   answer: text
    #   prompt: Give only the product.

trial_params:  # the default scenario
  tasks: tasks.jsonl
  environment: {implementation: quiz, config: {question: 6 x 7, answer: 42}}
  actors:
    - {name: solver, actor_class: pupil, implementation: small}
