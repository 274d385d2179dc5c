;;; Foretype for Emacs, through copilot.el. Put this in your init file.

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
