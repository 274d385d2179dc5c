" A plugin manager that clones this repository runs this file. The plugins themselves are in editors/.
execute 'source' fnameescape(expand('<sfile>:p:h:h') . '/editors/load.vim')
