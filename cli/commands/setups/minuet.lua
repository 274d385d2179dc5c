-- Foretype for minuet-ai.nvim. Start `foretype serve`, and put this in your Neovim configuration.
require('minuet').setup({
  provider = 'openai_fim_compatible',
  n_completions = 1,
  request_timeout = 10, -- in seconds; a CPU needs more than the default 3 to read a new file
  provider_options = {
    openai_fim_compatible = {
      name = 'Foretype',
      end_point = 'http://127.0.0.1:8978/v1/completions',
      model = 'foretype',
      api_key = function() return 'unused' end,
    },
  },
})
