# The globals that Neovim gives its Lua, for selene.
base: lua51
globals:
  vim:
    any: true
