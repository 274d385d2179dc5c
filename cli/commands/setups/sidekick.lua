-- Foretype's next edits in sidekick.nvim. Put this in your Neovim configuration.
-- Foretype's own plugin shows them too, and adds ghost text, so use either this or `foretype setup neovim`.
-- sidekick.nvim asks only a language server whose name contains "copilot", and only the first, so turn GitHub's off.
vim.lsp.config('foretype-as-copilot', { cmd = { PROGRAM }, root_markers = { '.git' } })
vim.lsp.enable('foretype-as-copilot')
