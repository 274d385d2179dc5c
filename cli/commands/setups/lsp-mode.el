;;; Foretype for Emacs, through lsp-mode 9.0.1 or later. Put this in your init file.

;; After M-x lsp, it shows ghost text beside the language's own server, and names the key that accepts it.
(with-eval-after-load 'lsp-mode
  (setq lsp-inline-completion-enable t
        lsp-inline-completion-idle-delay 0.1)
  (lsp-register-client
   (make-lsp-client :server-id 'foretype
                    :add-on? t
                    :activation-fn (lambda (_file mode) (provided-mode-derived-p mode 'prog-mode))
                    :new-connection (lsp-stdio-connection (list PROGRAM)))))
