if vim.g.loaded_foretype then
  return
end
vim.g.loaded_foretype = true

if vim.fn.has('nvim-0.12') == 1 then
  -- Neovim finds no module under a 'runtimepath' entry that has a $ or brackets, so Lua's own path names them too.
  local modules = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':h:h') .. '/lua'
  package.path = ('%s;%s/?.lua;%s/?/init.lua'):format(package.path, modules, modules)
  require('foretype').setup()
else
  vim.notify('Foretype needs Neovim 0.12 or later.', vim.log.levels.WARN)
end
