;;; Foretype for Emacs. Put this in your init file, and use whichever of the three packages you have.

;; copilot.el shows ghost text, and needs no account with this: M-x copilot-mode.
(setq copilot-server-executable PROGRAM)
(with-eval-after-load 'copilot
  (define-key copilot-completion-map (kbd "TAB") #'copilot-accept-completion)
  (define-key copilot-completion-map (kbd "M-<right>") #'copilot-accept-completion-by-word)
  (define-key copilot-completion-map (kbd "M-<down>") #'copilot-accept-completion-by-line)
  (define-key copilot-completion-map (kbd "M-n") #'copilot-next-completion)
  (define-key copilot-completion-map (kbd "M-p") #'copilot-previous-completion)
  (define-key copilot-mode-map (kbd "C-c TAB") #'copilot-complete))
;; M-x copilot-mode also turns it off. To have it in one language: (add-hook 'python-mode-hook #'copilot-mode)
;; The buffer *copilot-language-server-log* says why there was no suggestion.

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
