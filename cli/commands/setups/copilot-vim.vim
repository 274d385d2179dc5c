" Foretype for Vim 9, through the copilot.vim plugin. Put this in your vimrc, before the plugin loads.
" It starts Foretype in place of Copilot's language server, so it needs no account. Tab accepts the ghost text.
" Keep the list. The plugin expands the $ and % in a plain string, and starts GitHub's server if it finds no such file.
let g:copilot_command = [PROGRAM]

" The plugin's own keys: Alt-\ asks now, Alt-] and Alt-[ go through the alternatives, and Alt-Right accepts a word.
imap <M-Down> <Plug>(copilot-accept-line)
" :Copilot disable and :Copilot enable turn it off and on. :Copilot log says why there was no suggestion.
" For one language: let g:copilot_filetypes = {'markdown': v:false}

" For Neovim's copilot.lua, the same path goes here:
"   require('copilot').setup({ server = { type = 'binary', custom_server_filepath = PROGRAM } })
