;;; Foretype for Emacs. Put this in your init file.  -*- lexical-binding: t; coding: utf-8 -*-
;; These lines load the package that comes with Foretype, so they stay the same after an upgrade.
;; TAB accepts the ghost text. See C-h f foretype-mode, and M-x foretype-status if there is no suggestion.
;; To use another package instead: foretype setup copilot.el, or foretype setup lsp-mode
(defvar foretype-executable PROGRAM)
(let ((plugins PLUGINS))
  (when (and (not (file-directory-p plugins)) (file-executable-p foretype-executable)) ; A new Python has moved it.
    (setq plugins (let ((coding-system-for-read 'utf-8)) (car (process-lines foretype-executable "--plugins-folder")))))
  (if (require 'foretype (expand-file-name "emacs/foretype.el" plugins) t)
      (add-hook 'prog-mode-hook #'foretype-mode)
    (warn "Foretype has been moved or removed. Save `foretype setup emacs' again")))

;; For suggestions in the completion menu, in place of the language's own server: M-x foretype-eglot, then C-M-i.
(defun foretype-eglot ()
  "Start Eglot with Foretype as this buffer's server."
  (interactive)
  (require 'eglot)
  (when (bound-and-true-p foretype-mode) (foretype-mode -1))
  (defvar eglot-server-programs)
  (let ((eglot-server-programs (list (list major-mode foretype-executable "--menu"))))
    (call-interactively #'eglot)))
