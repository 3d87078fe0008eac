-- A dump of a version 1 database with one mail waiting. Never regenerate it.
PRAGMA application_id = 1095192148;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE actions (
        ticket TEXT PRIMARY KEY, conversation TEXT NOT NULL, action TEXT NOT NULL,
        state TEXT NOT NULL CHECK (state IN ('waiting', 'approved', 'denied', 'done'))
    );
INSERT INTO "actions" VALUES('040ff72634ecb5dc','ef748520d792eb9a0a24ca98970d2e18','["send_email", {"to": "li@example.com", "subject": "\u884c\u7a0b", "body": "\u8bb0\u5f97\u5e26\u5916\u5957"}]','waiting');
CREATE TABLE conversations (id TEXT PRIMARY KEY, client TEXT NOT NULL, title TEXT NOT NULL);
INSERT INTO "conversations" VALUES('ef748520d792eb9a0a24ca98970d2e18','ana','给 li@example.com 发邮件，主题是“行程”，内容是“记得带外套”');
CREATE TABLE messages (
        conversation TEXT NOT NULL, position INTEGER NOT NULL, message TEXT NOT NULL,
        PRIMARY KEY (conversation, position)
    );
INSERT INTO "messages" VALUES('ef748520d792eb9a0a24ca98970d2e18',0,'{"role": "user", "content": "\u7ed9 li@example.com \u53d1\u90ae\u4ef6\uff0c\u4e3b\u9898\u662f\u201c\u884c\u7a0b\u201d\uff0c\u5185\u5bb9\u662f\u201c\u8bb0\u5f97\u5e26\u5916\u5957\u201d"}');
INSERT INTO "messages" VALUES('ef748520d792eb9a0a24ca98970d2e18',1,'{"role": "assistant", "content": "", "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "send_email", "arguments": "{\"to\": \"li@example.com\", \"subject\": \"\u884c\u7a0b\", \"body\": \"\u8bb0\u5f97\u5e26\u5916\u5957\"}"}}]}');
INSERT INTO "messages" VALUES('ef748520d792eb9a0a24ca98970d2e18',2,'{"role": "tool", "tool_call_id": "call_1", "content": "{\"ok\": false, \"error\": \"Not run yet: it is waiting for a person''s approval.\", \"category\": \"permanent\", \"retry_hint\": \"\"}"}');
CREATE INDEX conversations_by_client ON conversations (client);
CREATE INDEX actions_by_conversation ON actions (conversation);
COMMIT;
