" Foretype for Vim 9, through the copilot.vim plugin. Put this in your vimrc, before the plugin loads.
" It starts Foretype in place of Copilot's language server, so it needs no account. Tab accepts the ghost text.
let g:copilot_command = PROGRAM

" For Neovim's copilot.lua, the same path goes here:
"   require('copilot').setup({ server = { type = 'binary', custom_server_filepath = PROGRAM } })
