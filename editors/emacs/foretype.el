;;; foretype.el --- Code suggestions from Foretype, as ghost text  -*- lexical-binding: t -*-

;; Package-Requires: ((emacs "28.1"))

;;; Commentary:

;; `foretype setup emacs' prints the lines that load this file.  It starts the language server `foretype-lsp', which
;; runs beside Eglot or lsp-mode.  See `foretype-mode' for the keys.

;;; Code:

(require 'jsonrpc)
(require 'seq)
(require 'subr-x)
(require 'url-util)

(defgroup foretype nil "Code suggestions from Foretype." :group 'completion)

(defcustom foretype-executable "foretype-lsp" "The language server's name or path." :type 'string)

(defface foretype-suggestion '((t :inherit shadow)) "The face of a suggestion.")

(defconst foretype--typing-pause 0.04)
(defconst foretype--cursor-pause 0.3)
(defconst foretype--restart-pause 5)

(defvar foretype-mode)

;;;; The language server

(defvar foretype--connection nil)
(defvar foretype--initialized nil)
(defvar foretype--started-at 0)
(defvar foretype--roots nil "The repositories that the server has been told of.")
(defvar foretype--status "Not started. It starts in a file that has `foretype-mode' on.")
(defvar foretype--silence "" "Why the latest request gave no suggestion.")
(defvar-local foretype--document nil "What the server knows of this buffer: its connection, uri, version and text.")

(defun foretype--fail (message)
  "Make MESSAGE the status, and show it unless it is that already."
  (unless (equal foretype--status message)
    (message "Foretype: %s" (setq foretype--status message))))

(defun foretype--on-notification (_connection method params)
  "Handle the server's notification METHOD, with PARAMS."
  (let ((text (plist-get params :message)))
    (pcase method
      ('foretype/status
       (setq foretype--status (format "%s: %s" (plist-get params :state) text))
       (cond ((plist-get params :excluded) (message "Foretype: %s" text))
             ((and (string-prefix-p "Downloading" text) (not (active-minibuffer-window)))
              (let ((message-log-max nil)) (message "Foretype: %s" text)))))
      ('foretype/silence (setq foretype--silence text))
      ('window/showMessage (message "%s" text)))))

(defun foretype--connect (program)
  "Start PROGRAM as the language server."
  (let* ((default-directory (expand-file-name "~/")) ; The buffer's own may be remote or deleted.
         (process (make-process :name "foretype" :command (list program) :connection-type 'pipe :noquery t
                                :coding 'utf-8-emacs-unix :stderr (get-buffer-create "*foretype stderr*")))
         ;; The log of events would keep a copy of the file for each keystroke.
         (no-log (if (slot-exists-p 'jsonrpc-connection '-events-buffer-config)
                     '(:events-buffer-config (:size 0))
                   '(:events-buffer-scrollback-size 0))))
    (setq foretype--started-at (float-time)
          foretype--roots nil
          foretype--status "loading: Starting"
          foretype--connection
          (apply #'make-instance 'jsonrpc-process-connection :name "foretype" :process process
                 :notification-dispatcher #'foretype--on-notification
                 :on-shutdown (lambda (_)
                                (setq foretype--connection nil foretype--initialized nil)
                                (foretype--fail "The language server has ended. Run `foretype doctor' in a shell."))
                 no-log)))
  (jsonrpc-async-request
   foretype--connection :initialize
   (list :processId (emacs-pid) :capabilities (make-hash-table)
         :initializationOptions '(:statusNotifications t :silenceNotifications t :warmOnOpen :json-false))
   :timeout nil :error-fn #'ignore
   :success-fn (lambda (_)
                 (setq foretype--initialized t)
                 (jsonrpc-notify foretype--connection :initialized (make-hash-table))
                 (with-current-buffer (window-buffer) (foretype--resume)))))

(defun foretype--start ()
  "Start the language server if need be, and tell whether it takes requests yet."
  (unless (or foretype--connection (< (float-time) (+ foretype--started-at foretype--restart-pause)))
    (if-let* ((program (executable-find foretype-executable)))
        (foretype--connect program)
      (foretype--fail (format "%s is not a program. Set `foretype-executable' to the path of foretype-lsp."
                              foretype-executable))))
  (and foretype--initialized (jsonrpc-running-p foretype--connection)))

(defun foretype--uri (path)
  "Give the URI of the file at PATH."
  (let ((path (directory-file-name (expand-file-name path))))
    (concat "file://" (unless (string-prefix-p "/" path) "/")
            (mapconcat #'url-hexify-string (split-string path "/") "/"))))

(defun foretype--buffer-text ()
  "Give the buffer's text, without the raw bytes that JSON cannot hold and the CRs that LSP takes for line breaks."
  (replace-regexp-in-string (rx (any ?\r (#x3fff80 . #x3fffff))) (lambda (found) (if (equal found "\r") " " "\ufffd"))
                            (buffer-substring-no-properties (point-min) (point-max)) t t))

(defun foretype--units (character)
  "Count the UTF-16 code units of CHARACTER, as LSP does."
  (if (<= #x10000 character #x10ffff) 2 1))

(defun foretype--position-after (text line)
  "Give the LSP position of the end of TEXT, which begins at the start of LINE."
  (let ((lines (split-string text "\n")))
    (list :line (+ line (1- (length lines))) :character (apply #'+ (mapcar #'foretype--units (car (last lines)))))))

(defun foretype--change (old new)
  "Give the LSP change from OLD to NEW, the buffer's text.  Sending all of a large file would hold up each key."
  (let* ((after-point (- (point-max) (point)))
         (kept (if (string-suffix-p (substring new (1- (point))) old) after-point 0)) ; Most changes end at point.
         (old-end (- (length old) kept))
         (new-end (- (length new) kept))
         (first-difference (1- (abs (compare-strings old nil nil new nil nil))))
         (start (save-excursion (goto-char (1+ (min first-difference old-end new-end))) (forward-line 0) (1- (point))))
         (line (1- (line-number-at-pos (1+ start)))))
    (list :range (list :start (list :line line :character 0)
                       :end (foretype--position-after (substring old start old-end) line))
          :text (substring new start new-end))))

(defun foretype--add-root ()
  "Name the git repository that has this file, so that the server can take context from it."
  (when-let* (((not (file-remote-p buffer-file-name)))
              (root (locate-dominating-file buffer-file-name ".git"))
              ((not (member root foretype--roots))))
    (push root foretype--roots)
    (jsonrpc-notify foretype--connection :workspace/didChangeWorkspaceFolders
                    `(:event (:added [(:uri ,(foretype--uri root) :name ,root)] :removed [])))))

(defun foretype--close ()
  "Have the server forget this buffer."
  (when (and foretype--initialized (eq (car foretype--document) foretype--connection))
    (jsonrpc-notify foretype--connection :textDocument/didClose `(:textDocument (:uri ,(nth 1 foretype--document)))))
  (setq foretype--document nil))

(defun foretype--at-point ()
  "Send what has changed in this buffer, and give the parameters of a request at point."
  (save-restriction
    (widen)
    (pcase-let ((`(,connection ,known-uri ,version ,known-text) foretype--document)
                (uri (foretype--uri buffer-file-name))
                (text (foretype--buffer-text))
                (before (buffer-substring-no-properties (save-excursion (forward-line 0) (point)) (point))))
      (cond
       ((not (and (eq connection foretype--connection) (equal known-uri uri)))
        (foretype--close)
        (foretype--add-root)
        (setq foretype--document (list foretype--connection uri (setq version 1) text))
        (jsonrpc-notify foretype--connection :textDocument/didOpen
                        `(:textDocument (:uri ,uri :languageId ,(foretype--language) :version 1 :text ,text))))
       ((not (equal known-text text))
        ;; Timers run while Emacs waits to send, so this is noted first, or one of them could send the change again.
        (setq foretype--document (list foretype--connection uri (setq version (1+ version)) text))
        (jsonrpc-notify foretype--connection :textDocument/didChange
                        `(:textDocument (:uri ,uri :version ,version)
                                        :contentChanges [,(foretype--change known-text text)]))))
      (list :textDocument (list :uri uri :version version)
            :position (foretype--position-after before (1- (line-number-at-pos)))))))

(defun foretype--language ()
  "Give the language's id.  The server goes by a file's extension if it gets none."
  (if (file-name-extension buffer-file-name)
      ""
    (replace-regexp-in-string "\\(-ts\\)?-mode\\'" "" (symbol-name major-mode))))

;;;; Ghost text

(defvar-local foretype--overlay nil "It is set while a suggestion shows, which turns on `foretype-suggestion-map'.")
(defvar-local foretype--text nil "The text that the suggestion would insert at point.")
(defvar-local foretype--replaced nil "The closing brackets after point that the suggestion takes the place of.")
(defvar-local foretype--shown-at nil "The place at which the suggestion was drawn.")
(defvar-local foretype--items nil "The server's latest suggestions.")
(defvar-local foretype--index 0 "Which of `foretype--items' shows.")
(defvar-local foretype--alternatives-at nil "The place at which the user asked for `foretype--items'.")

(defun foretype--place ()
  "Identify the buffer's version and point."
  (cons (buffer-chars-modified-tick) (point)))

(defun foretype--clear ()
  "Remove the suggestion."
  (when foretype--overlay (delete-overlay foretype--overlay))
  (setq foretype--overlay nil))

(defun foretype--is-shown ()
  "Tell whether this window has a suggestion that still fits.  A timer or a process may have moved point since."
  (and foretype--overlay
       (equal foretype--shown-at (foretype--place))
       (eq (overlay-get foretype--overlay 'window) (selected-window))
       (<= (overlay-end foretype--overlay) (point-max))))

(defun foretype--has-in-order (text characters)
  "Tell whether TEXT has all of CHARACTERS, in their order."
  (let ((at -1))
    (seq-every-p (lambda (character) (setq at (string-search (string character) text (1+ at)))) characters)))

(defun foretype--show (text replaced &optional counter)
  "Draw TEXT at point in place of REPLACED, followed by COUNTER."
  (foretype--clear)
  (unless (or (equal text replaced) (not (foretype--has-in-order text replaced)))
    (let ((ghost (propertize (concat text counter) 'face 'foretype-suggestion)))
      (when (string-prefix-p "\n" ghost) (setq ghost (concat " " ghost))) ; The cursor cannot rest on a line break.
      (put-text-property 0 1 'cursor 1 ghost) ; This draws the cursor before the suggestion.
      (setq foretype--text text
            foretype--replaced replaced
            foretype--shown-at (foretype--place)
            foretype--overlay (make-overlay (point) (+ (point) (length replaced))))
      (overlay-put foretype--overlay 'window (selected-window))
      ;; Only the first line is drawn over the closers, since Emacs can misplace the cursor in a `display' of several.
      (let ((cut (if (string-empty-p replaced) 0 (or (string-search "\n" ghost) (length ghost)))))
        (overlay-put foretype--overlay 'display (and (> cut 0) (substring ghost 0 cut)))
        (overlay-put foretype--overlay 'after-string (substring ghost cut))))))

(defun foretype--show-item (index)
  "Draw the suggestion at INDEX, which wraps around."
  (foretype--clear)
  (when-let* ((count (length foretype--items))
              ((> count 0))
              (item (elt foretype--items (setq foretype--index (mod index count))))
              (range (plist-get item :range))
              (units (- (plist-get (plist-get range :end) :character) (plist-get (plist-get range :start) :character)))
              (end (point)))
    (while (and (> units 0) (< end (line-end-position)))
      (setq units (- units (foretype--units (char-after end))) end (1+ end)))
    (when (<= units 0) ; Otherwise narrowing hides a closer, which the suggestion would double.
      (foretype--show (plist-get item :insertText) (buffer-substring-no-properties (point) end)
                      (and (> count 1) (format " (%d/%d)" (1+ foretype--index) count))))))

(defun foretype--accept (pattern)
  "Insert the start of the suggestion that PATTERN matches."
  (unless (foretype--is-shown) (user-error "There is no suggestion to accept"))
  (string-match pattern foretype--text)
  (let ((part (substring foretype--text 0 (match-end 0)))
        (remainder (substring foretype--text (match-end 0)))
        (kept foretype--replaced))
    ;; Of the closers that it replaces, those stay that the remainder will bring back.
    (while (not (foretype--has-in-order remainder kept))
      (setq kept (substring kept 1)))
    (delete-char (- (length foretype--replaced) (length kept)))
    (insert part)
    (foretype--show remainder kept)
    (when (and (not foretype--overlay) foretype--initialized)
      (foretype--call :workspace/executeCommand (plist-get (elt foretype--items foretype--index) :command)))))

;;;; Asking

(defvar foretype--timer nil)
(defvar foretype--request-count 0 "It goes up with each request and dismissal, so that a late answer can be told.")
(defvar-local foretype--seen nil "The place after the previous command.")
(defvar-local foretype--size 0 "The size after the previous command.  It shows if a bracket was closed for the user.")
(defvar-local foretype--is-typing nil "Whether the latest command that did anything changed the text.")

(defun foretype--call (method params)
  "Send the request METHOD with PARAMS, and show any message that comes back."
  (unless (foretype--start) (user-error "Foretype: %s" foretype--status))
  (let ((show (lambda (reply) (when-let* ((text (plist-get reply :message))) (message "Foretype: %s" text)))))
    (jsonrpc-async-request foretype--connection method params :timeout nil :success-fn show :error-fn show)))

(defun foretype--cancel ()
  "Drop the request that is waiting or under way."
  (when foretype--timer (cancel-timer foretype--timer))
  (setq foretype--request-count (1+ foretype--request-count)))

(defun foretype--request (&optional index)
  "Ask for a suggestion at point.  With INDEX, ask for the alternatives and show that one."
  (foretype--cancel)
  (when (and buffer-file-name (not buffer-read-only) (foretype--start))
    (let ((buffer (current-buffer)) (place (foretype--place)) (number foretype--request-count))
      (jsonrpc-async-request
       foretype--connection :textDocument/inlineCompletion
       `(,@(foretype--at-point) :context (:triggerKind ,(if index 1 2)))
       :timeout nil :error-fn #'ignore
       :success-fn (lambda (result)
                     (when (and (= number foretype--request-count) (eq buffer (window-buffer)))
                       (with-current-buffer buffer
                         (when (equal place (foretype--place))
                           (setq foretype--items (plist-get result :items)
                                 foretype--alternatives-at (and index place))
                           (foretype--show-item (or index 0))))))))))

(defun foretype--resume ()
  "Ask for a suggestion if the user is typing, and otherwise have the model read the file ahead of time."
  (when (and foretype-mode buffer-file-name (foretype--start))
    (if foretype--is-typing
        (foretype--request)
      (let ((params (foretype--at-point)))
        (jsonrpc-notify foretype--connection :textDocument/didFocus params)
        (jsonrpc-notify foretype--connection :foretype/cursor params)))))

(defun foretype--before-command ()
  "Drop a suggestion that no longer fits."
  (unless (foretype--is-shown) (foretype--clear)))

(defun foretype--after-command ()
  "Keep the suggestion if the user has typed its next character, and ask for another after a pause."
  (unless (equal foretype--seen (foretype--place))
    (let* ((typed (and foretype--overlay (eq this-command 'self-insert-command)
                       (= (point) (1+ (cdr foretype--seen))) (string (char-before))))
           (buffer (current-buffer)))
      (cond ((memq this-command '(foretype-accept foretype-accept-word foretype-accept-line)))
            ((and typed (string-prefix-p typed foretype--text) (= (buffer-size) (1+ foretype--size)))
             (foretype--show (substring foretype--text 1) foretype--replaced))
            (t (foretype--clear)))
      (setq foretype--is-typing (and foretype--seen (/= (car foretype--seen) (buffer-chars-modified-tick))
                                     (not (memq this-command '(undo undo-only undo-redo))))
            foretype--seen (foretype--place)
            foretype--size (buffer-size))
      (foretype--cancel)
      (setq foretype--timer (run-at-time (if foretype--is-typing foretype--typing-pause foretype--cursor-pause) nil
                                         (lambda ()
                                           (when (eq buffer (window-buffer))
                                             (with-current-buffer buffer (foretype--resume)))))))))

;;;; Commands

(defun foretype-accept ()
  "Accept the suggestion."
  (interactive)
  (foretype--accept "\\'"))

(defun foretype-accept-word ()
  "Accept the suggestion's next word."
  (interactive)
  (foretype--accept "\\`[ \t\n]*\\(?:[[:alnum:]_]+\\|[^[:alnum:]_ \t\n]*\\)"))

(defun foretype-accept-line ()
  "Accept the suggestion's next line."
  (interactive)
  (foretype--accept "\\`[ \t\n]*.*"))

(defun foretype-ask ()
  "Ask for a suggestion now, with alternatives."
  (interactive)
  (unless buffer-file-name (user-error "Foretype suggests only in a file"))
  (foretype--request 0))

(defun foretype-next (&optional steps)
  "Show the next alternative, or the one STEPS further on."
  (interactive "p")
  (if (equal foretype--alternatives-at (foretype--place))
      (foretype--show-item (+ foretype--index (or steps 1)))
    (foretype--request (or steps 1))))

(defun foretype-previous ()
  "Show the previous alternative."
  (interactive)
  (foretype-next -1))

(defun foretype-dismiss ()
  "Remove the suggestion."
  (interactive)
  (foretype--cancel)
  (foretype--clear))

(defun foretype-status ()
  "Show the model's state, and why the latest request gave no suggestion."
  (interactive)
  (message "%s" (string-trim (format "Foretype: %s\n%s" foretype--status
                                     (if foretype-mode foretype--silence "Off here. M-x foretype-mode turns it on.")))))

(defun foretype-toggle-ask-only ()
  "Switch between suggesting as you type and only when you ask."
  (interactive)
  (foretype--call :workspace/executeCommand '(:command "foretype.toggleAskOnly")))

(defun foretype-use-model (model)
  "Change to MODEL, which `foretype models' may list."
  (interactive "sModel: ")
  (foretype--call :foretype/useModel (list :model model)))

(defvar foretype-suggestion-map
  (let ((map (make-sparse-keymap)))
    ;; With no suggestion that fits, TAB does what it did before.
    (dolist (key '("TAB" "<tab>"))
      (define-key map (kbd key)
                  `(menu-item "" foretype-accept :filter ,(lambda (command) (and (foretype--is-shown) command)))))
    (define-key map (kbd "M-<right>") #'foretype-accept-word)
    (define-key map (kbd "M-<down>") #'foretype-accept-line)
    (define-key map (kbd "M-n") #'foretype-next)
    (define-key map (kbd "M-p") #'foretype-previous)
    (define-key map (kbd "C-g") #'foretype-dismiss)
    map)
  "The keys that work while a suggestion shows.")

;; These maps come before those of other minor modes, such as a snippet's or Evil's TAB.
(defvar foretype--maps `((foretype--overlay . ,foretype-suggestion-map)))
(add-to-list 'emulation-mode-map-alists 'foretype--maps)

(defun foretype--on-change (&rest _)
  "Drop the suggestion if something other than typing or accepting changes the text, such as a revert."
  (unless (memq this-command '(self-insert-command foretype-accept foretype-accept-word foretype-accept-line))
    (foretype--clear)))

;;;###autoload
(define-minor-mode foretype-mode
  "Show Foretype's suggestions as you type.  \\[foretype-ask] asks for one now.

While a suggestion shows, TAB accepts it, and these keys work too:
\\{foretype-suggestion-map}"
  :lighter " Foretype"
  :keymap (list (cons (kbd "C-c TAB") #'foretype-ask))
  (pcase-dolist (`(,hook . ,function) '((pre-command-hook . foretype--before-command)
                                        (post-command-hook . foretype--after-command)
                                        (after-change-functions . foretype--on-change)
                                        (change-major-mode-hook . foretype--leave)
                                        (kill-buffer-hook . foretype--leave)))
    (if foretype-mode (add-hook hook function nil t) (remove-hook hook function t)))
  (unless foretype-mode (foretype--leave)))

(defun foretype--leave ()
  "Stop suggesting in this buffer."
  (foretype--clear)
  (foretype--close)
  (setq foretype--seen nil))

(provide 'foretype)
;;; foretype.el ends here
