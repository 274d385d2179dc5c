" Neovim looks for health.lua with `**`. In a folder with an apostrophe in its name it leaves that search to the user's
" shell, and sh cannot do it. This file is found without `**`.
function! health#foretype#check() abort
  lua require('foretype.health').check()
endfunction
