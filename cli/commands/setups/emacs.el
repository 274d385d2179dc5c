;;; Foretype for Emacs. Put this in your init file, and use whichever of the three packages you have.

;; copilot.el shows ghost text, and needs no account with this: M-x copilot-mode.
(setq copilot-server-executable PROGRAM)
(with-eval-after-load 'copilot
  (define-key copilot-completion-map (kbd "TAB") #'copilot-accept-completion))

;; lsp-mode shows ghost text, beside the language's own server: M-x lsp.
(with-eval-after-load 'lsp-mode
  (setq lsp-inline-completion-enable t
        lsp-inline-completion-idle-delay 0.1)
  (lsp-register-client
   (make-lsp-client :server-id 'foretype
                    :add-on? t
                    :activation-fn (lambda (_file mode) (provided-mode-derived-p mode 'prog-mode))
                    :new-connection (lsp-stdio-connection (list PROGRAM)))))

;; Eglot has only the completion menu, and one server for a buffer: M-x foretype-eglot, then C-M-i.
(defun foretype-eglot ()
  "Start Eglot with Foretype as this buffer's server."
  (interactive)
  (require 'eglot)
  (defvar eglot-server-programs)
  (let ((eglot-server-programs (list (list major-mode PROGRAM "--menu"))))
    (call-interactively #'eglot)))
