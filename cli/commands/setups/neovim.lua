-- Foretype for Neovim 0.12 or later. Save this as plugin/foretype.lua in your configuration folder:
--   mkdir -p ~/.config/nvim/plugin && foretype setup neovim > ~/.config/nvim/plugin/foretype.lua
-- On Windows that folder is ~\AppData\Local\nvim, and PowerShell needs `| Set-Content` in place of `>`.
-- These lines load the plugin that comes with Foretype, so they stay the same after an upgrade.
-- Tab accepts the ghost text. See :help foretype and :checkhealth foretype.
do
  vim.g.foretype_executable = vim.g.foretype_executable or PROGRAM
  local plugins = PLUGINS
  if vim.fn.isdirectory(plugins) == 0 and vim.fn.executable(vim.g.foretype_executable) == 1 then
    plugins = vim.fn.system({ vim.g.foretype_executable, '--plugins-folder' }) -- A new Python has moved it.
  end
  if vim.fn.isdirectory(plugins) == 1 then
    vim.cmd('source ' .. vim.fn.fnameescape(plugins .. '/load.vim'))
  else
    vim.notify('Foretype has been moved or removed. Save `foretype setup neovim` again.', vim.log.levels.WARN)
  end
end
