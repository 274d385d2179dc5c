" Foretype for llama.vim. Start `foretype serve`, and put this in your vimrc, before the plugin loads.
" Older versions of the plugin call the key 'endpoint'.
let g:llama_config = {'endpoint_fim': 'http://127.0.0.1:8978/infill'}
