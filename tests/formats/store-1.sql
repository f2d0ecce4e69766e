-- A store in format version 1: one paused conversation, and one whose worker died just after recording a result.
BEGIN TRANSACTION;
CREATE TABLE toolwire_claims (
	conversation VARCHAR(255) NOT NULL,
	call VARCHAR(64) NOT NULL,
	owner VARCHAR(100) NOT NULL,
	expires DOUBLE NOT NULL,
	decision VARCHAR(32),
	result TEXT,
	late_result TEXT,
	PRIMARY KEY (conversation, call)
);
INSERT INTO "toolwire_claims" VALUES('recorded','1/a14d6a05c6f185cb64d9ce533d1ed37d','/1/0',1.79910184493026852614e+09,'61c94b4702ce07ea75f9a2560fd8f07c','{"type":"result","call_id":"toolu_d1115cf5ecb6fcbd0ddce48d","text":"paid 5"}',NULL);
CREATE TABLE toolwire_conversations (
	id VARCHAR(255) NOT NULL,
	system TEXT NOT NULL,
	length INTEGER NOT NULL,
	paused BOOLEAN NOT NULL,
	updated DOUBLE NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "toolwire_conversations" VALUES('paused','"Be brief."',2,1,1.79910181492398834222e+09);
INSERT INTO "toolwire_conversations" VALUES('recorded','"Be brief."',2,0,1.7991018149336118698e+09);
CREATE TABLE toolwire_messages (
	conversation VARCHAR(255) NOT NULL,
	position INTEGER NOT NULL,
	message TEXT NOT NULL,
	PRIMARY KEY (conversation, position)
);
INSERT INTO "toolwire_messages" VALUES('paused',0,'{"type":"prompt","parts":["Pay."]}');
INSERT INTO "toolwire_messages" VALUES('paused',1,'{"type":"reply","parts":[{"type":"call","id":"toolu_ad258a384b8f4aa59756c83c","name":"pay","arguments":{"won":5}}],"stop":"calls","usage":{"input_tokens":53,"output_tokens":5},"provider":"anthropic","model":"claude-sonnet-5-6","seconds":0.004}');
INSERT INTO "toolwire_messages" VALUES('recorded',0,'{"type":"prompt","parts":["Pay."]}');
INSERT INTO "toolwire_messages" VALUES('recorded',1,'{"type":"reply","parts":[{"type":"call","id":"toolu_d1115cf5ecb6fcbd0ddce48d","name":"pay","arguments":{"won":5}}],"stop":"calls","usage":{"input_tokens":53,"output_tokens":5},"provider":"anthropic","model":"claude-sonnet-5-6","seconds":0.001}');
CREATE TABLE toolwire_version (
	version INTEGER NOT NULL,
	PRIMARY KEY (version)
);
INSERT INTO "toolwire_version" VALUES(1);
CREATE INDEX ix_toolwire_conversations_paused ON toolwire_conversations (paused);
CREATE INDEX ix_toolwire_claims_owner ON toolwire_claims (owner);
COMMIT;
