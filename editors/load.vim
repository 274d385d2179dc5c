" Loads the plugin for Vim or for Neovim, whichever is running. The lines that `foretype setup` prints name this file.
let s:folder = expand('<sfile>:p:h') . (has('nvim') ? '/neovim' : '/vim')
let &runtimepath = escape(s:folder, ',') . ',' . &runtimepath
execute 'source' fnameescape(s:folder . (has('nvim') ? '/plugin/foretype.lua' : '/plugin/foretype.vim'))
