" Foretype for Vim 9. Put this in your vimrc, or save it in your plugin folder:
"   mkdir -p ~/.vim/plugin && foretype setup vim > ~/.vim/plugin/foretype.vim
" On Windows that folder is ~\vimfiles\plugin, and PowerShell needs `| Set-Content` in place of `>`.
" These lines load the plugin that comes with Foretype, so they stay the same after an upgrade.
" Tab accepts the ghost text. See :help foretype. To use the copilot.vim plugin instead: foretype setup copilot.vim
let g:foretype_executable = get(g:, 'foretype_executable', PROGRAM)
let s:plugins = PLUGINS
if !isdirectory(s:plugins) && executable(g:foretype_executable) " A new Python has moved it.
  let s:plugins = system(shellescape(g:foretype_executable) . ' --plugins-folder')
endif
if isdirectory(s:plugins)
  execute 'source' fnameescape(s:plugins . '/load.vim')
else
  echomsg 'Foretype has been moved or removed. Save `foretype setup vim` again.'
endif
