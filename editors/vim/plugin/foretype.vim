" Foretype for Vim. The code is in ../autoload/foretype/, in Vim9 script, which an older Vim must not reach.
if exists('g:loaded_foretype')
  finish
endif
let g:loaded_foretype = 1

if has('patch-9.0.1378') && has('job') && has('textprop') && &encoding ==# 'utf-8'
  execute 'source' fnameescape(expand('<sfile>:p:h:h') . '/autoload/foretype/setup.vim')
else
  echomsg 'Foretype needs Vim 9.0.1378 or later, with +job, +textprop and :set encoding=utf-8.'
endif
