# Foretype for Continue. Start `foretype serve`, and put this in ~/.continue/config.yaml, or add the model to yours.
# Leave contextLength unset: Foretype fits the prompt itself. With a chat model, add chat to the roles.
name: Foretype
version: 1.0.0
schema: v1
models:
  - name: Foretype
    provider: openai
    model: foretype
    apiBase: http://127.0.0.1:8978/v1
    apiKey: unused
    roles:
      - autocomplete
    autocompleteOptions:
      modelTimeout: 2000 # in ms; with the default of 150, a CPU gets to write just one line
