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
INSERT INTO "toolwire_claims" VALUES('sibling','1/12394b1a0353f7a7595b0a2b65fe7c00','f0fb9a549c0e0a7bbf041d704725774b/16405/c1c6c79f88220cdc',1799340279.8651421,NULL,'{"type":"result","call_id":"toolu_463a345ad0ac0995884daab8","text":"charge succeeded"}',NULL);
INSERT INTO "toolwire_claims" VALUES('withheld','1/814df055239addcbf5e98504a89e4093','f0fb9a549c0e0a7bbf041d704725774b/16405/50c0d2f47507d071',1799340279.8781605,NULL,'{"type":"result","call_id":"toolu_3cbb3f978e86884c2196c3cb","text":"delete_account was not run: there is no such tool on offer. The closest are: discount, get_photo, deploy, restart, charge_idempotent.","is_error":true}',NULL);
INSERT INTO "toolwire_claims" VALUES('late','1/8aa1d9fbaaa5b9106615e71c5e0776cf','f0fb9a549c0e0a7bbf041d704725774b/16405/6e18864542e826d3',1799340279.8890896,NULL,'{"type":"result","call_id":"toolu_84d8746b1e83329010eb535c","text":"export timed out and may have run: outcome unknown. Check before repeating it.","is_error":true}','{"type":"result","call_id":"toolu_84d8746b1e83329010eb535c","text":"export succeeded","seconds":0.055}');
INSERT INTO "toolwire_claims" VALUES('media','1/c8fb23c52130e1d590d6d557e04dbe17','f0fb9a549c0e0a7bbf041d704725774b/16405/5b2545ced382c54b',1799340279.9700677,NULL,'{"type":"result","call_id":"toolu_01840630c6388ff843cd8783","text":"Front view.\n[image 1]\n[file 2]","media":[{"type":"image","data":"iVBORw0KGgoAAAAAAAAAAA==","media_type":"image/png"},{"type":"file","data":"JVBERi0xLjQ=","media_type":"application/pdf","name":"manual.pdf"}]}',NULL);
INSERT INTO "toolwire_claims" VALUES('approved','1/d0115bb5d8fcc3e01f91aa93e6aa4a09','f0fb9a549c0e0a7bbf041d704725774b/16405/25eafccf40d4a312',1799340279.9853137,'8e2d698d27a91f228d90370147cc3856','{"type":"result","call_id":"toolu_2b791c5298067d1bf5328896","text":"refund succeeded"}',NULL);
INSERT INTO "toolwire_claims" VALUES('denied','1/1da10555201502f832744c2a93d47218','f0fb9a549c0e0a7bbf041d704725774b/16405/77ce1040b3db0587',1799340280.0001991,'8a63070762161802333ce807e029eb3f','{"type":"result","call_id":"toolu_0c6a6f6af2e997c90af8c258","text":"refund was not run: the user denied it (The order is too old.). Do not try it again unless they ask.","is_error":true}',NULL);
INSERT INTO "toolwire_claims" VALUES('edited','1/ed523c09f860ffc223a9a8185792f5a4','f0fb9a549c0e0a7bbf041d704725774b/16405/99b01c66df7d4c87',1799340280.0141342,'f29a23e3f8e25e4d581901f77580f4a1','{"type":"result","call_id":"toolu_18064e748549a43fa6201b4a","text":"The user changed the arguments to {\"order\":\"A7\",\"amount\":25}.\nrefund succeeded"}',NULL);
INSERT INTO "toolwire_claims" VALUES('killed','1/d65347e0fbc713b740b389e32ebb5174','f0fb9a549c0e0a7bbf041d704725774b/16410/dc46da664c564ec0',1799340280.6396911,NULL,NULL,NULL);
INSERT INTO "toolwire_claims" VALUES('killed-idempotent','1/e2d7de753954f3601acde411411db15b','f0fb9a549c0e0a7bbf041d704725774b/16413/1a3eaf13d4429e52',1799340280.9091845,NULL,NULL,NULL);
CREATE TABLE toolwire_conversations (
	id VARCHAR(255) NOT NULL, 
	system TEXT NOT NULL, 
	length INTEGER NOT NULL, 
	paused BOOLEAN NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "toolwire_conversations" VALUES('default','"Be brief."',2,1,1799340249.8153479);
INSERT INTO "toolwire_conversations" VALUES('validator','"Be brief."',2,1,1799340249.8258104);
INSERT INTO "toolwire_conversations" VALUES('schema','"Be brief."',2,1,1799340249.8361523);
INSERT INTO "toolwire_conversations" VALUES('predicate','"Be brief."',2,1,1799340249.8454976);
INSERT INTO "toolwire_conversations" VALUES('rewritten','"Be brief."',2,1,1799340249.8549869);
INSERT INTO "toolwire_conversations" VALUES('sibling','"Be brief."',3,1,1799340249.8672254);
INSERT INTO "toolwire_conversations" VALUES('withheld','"Be brief."',3,1,1799340249.8793175);
INSERT INTO "toolwire_conversations" VALUES('late','"Be brief."',4,0,1799340249.9438758);
INSERT INTO "toolwire_conversations" VALUES('media','"Be brief."',4,0,1799340249.9733734);
INSERT INTO "toolwire_conversations" VALUES('approved','"Be brief."',4,0,1799340249.9883215);
INSERT INTO "toolwire_conversations" VALUES('denied','"Be brief."',4,0,1799340250.0030677);
INSERT INTO "toolwire_conversations" VALUES('edited','"Be brief."',4,0,1799340250.0170765);
INSERT INTO "toolwire_conversations" VALUES('killed','null',2,0,1799340250.6367514);
INSERT INTO "toolwire_conversations" VALUES('killed-idempotent','null',2,0,1799340250.9063988);
CREATE TABLE toolwire_messages (
	conversation VARCHAR(255) NOT NULL, 
	position INTEGER NOT NULL, 
	message TEXT NOT NULL, 
	PRIMARY KEY (conversation, position)
);
INSERT INTO "toolwire_messages" VALUES('default',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('default',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"0826ac390c9e6832b748b196+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0f44bb7a960f747a6"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_8984ce1493ca5134cf5ff9c3","name":"deploy","arguments":{"service":"api"}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":12},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('validator',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('validator',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"c94fea20910a16e11e597794+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0dfc007167c501ccd"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_05bc1363f1e86e6e132cc846","name":"transfer","arguments":{"account":"de89","amount":10.5}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":17},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('schema',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('schema',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"128ac766256b07e12e6a9779+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++045795260bfd6a451"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_192743d5eb34b1076cd7c31b","name":"restart","arguments":{"hosts":["web-1"]},"raw_arguments":"{\"hosts\":\"[\\\"web-1\\\"]\"}"}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":14},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('predicate',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('predicate',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"9eab0bff765fb0afe4f0ed84+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0e5a0c1d60f8993fe"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_c131ed6ab085a363d1ba20fa","name":"refund","arguments":{"order":"A7","amount":50}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":15},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('rewritten',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('rewritten',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"fa38f14a50b6290f0f404bf2+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0f8e50f177f3399c3"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_1abcdc5c0ee0a78fe541fe1d","name":"discount","arguments":{"percent":90}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":11},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('sibling',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('sibling',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"641ed8d8c03f37ea5dcb9e94+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0adc160c165f3be39"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_ecac496d07a456852f22de9e","name":"refund","arguments":{"order":"A7","amount":50}},{"type":"call","id":"toolu_463a345ad0ac0995884daab8","name":"charge","arguments":{"amount":3}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":20},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('sibling',2,'{"type":"result","call_id":"toolu_463a345ad0ac0995884daab8","text":"charge succeeded"}');
INSERT INTO "toolwire_messages" VALUES('withheld',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('withheld',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"a89f29360ebe9d8f1ae99df2+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++090e1f62897a03551"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_3cbb3f978e86884c2196c3cb","name":"delete_account","arguments":{}},{"type":"call","id":"toolu_e6692b86ffbc39ee85d71107","name":"refund","arguments":{"order":"A7","amount":50}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":19},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('withheld',2,'{"type":"result","call_id":"toolu_3cbb3f978e86884c2196c3cb","text":"delete_account was not run: there is no such tool on offer. The closest are: discount, get_photo, deploy, restart, charge_idempotent.","is_error":true}');
INSERT INTO "toolwire_messages" VALUES('late',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('late',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"69dd037e3aa4da8870dd7fa1+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0633366bf1284d5d7"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_84d8746b1e83329010eb535c","name":"export","arguments":{}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":7},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('late',2,'{"type":"result","call_id":"toolu_84d8746b1e83329010eb535c","text":"export timed out and may have run: outcome unknown. Check before repeating it.","is_error":true}');
INSERT INTO "toolwire_messages" VALUES('late',3,'{"type":"reply","parts":[{"type":"text","text":"Done."}],"usage":{"input_tokens":614,"output_tokens":2,"cache_write_tokens":614},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('media',0,'{"type":"prompt","parts":["서울에서 Go.",{"type":"image","data":"iVBORw0KGgoAAAAAAAAAAA==","media_type":"image/png"},{"type":"file","data":"JVBERi0xLjQ=","media_type":"application/pdf","name":"order.pdf"}]}');
INSERT INTO "toolwire_messages" VALUES('media',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"1cdaa1c0c9857cfb14499553+78af9644738d8264+2d93685ca4e48b3f+1329b05e82498934++0abff1647e35e9bb2"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_01840630c6388ff843cd8783","name":"get_photo","arguments":{}}],"stop":"calls","usage":{"input_tokens":554,"output_tokens":7,"cache_write_tokens":554},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('media',2,'{"type":"result","call_id":"toolu_01840630c6388ff843cd8783","text":"Front view.\n[image 1]\n[file 2]","media":[{"type":"image","data":"iVBORw0KGgoAAAAAAAAAAA==","media_type":"image/png"},{"type":"file","data":"JVBERi0xLjQ=","media_type":"application/pdf","name":"manual.pdf"}]}');
INSERT INTO "toolwire_messages" VALUES('media',3,'{"type":"reply","parts":[{"type":"text","text":"Done."}],"usage":{"input_tokens":711,"output_tokens":2,"cache_read_tokens":554,"cache_write_tokens":157},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('approved',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('approved',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"e29f991f49c32bd602496d2c+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++0d0915472b45ef21c"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_2b791c5298067d1bf5328896","name":"refund","arguments":{"order":"A7","amount":50}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":15},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('approved',2,'{"type":"result","call_id":"toolu_2b791c5298067d1bf5328896","text":"refund succeeded"}');
INSERT INTO "toolwire_messages" VALUES('approved',3,'{"type":"reply","parts":[{"type":"text","text":"Done."}],"usage":{"input_tokens":601,"output_tokens":2,"cache_write_tokens":601},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('denied',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('denied',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"a946e2db967ef79fb83959e1+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++030ce47f29d7ff946"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_0c6a6f6af2e997c90af8c258","name":"refund","arguments":{"order":"A7","amount":50}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":15},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('denied',2,'{"type":"result","call_id":"toolu_0c6a6f6af2e997c90af8c258","text":"refund was not run: the user denied it (The order is too old.). Do not try it again unless they ask.","is_error":true}');
INSERT INTO "toolwire_messages" VALUES('denied',3,'{"type":"reply","parts":[{"type":"text","text":"Done."}],"usage":{"input_tokens":626,"output_tokens":2,"cache_write_tokens":626},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('edited',0,'{"type":"prompt","parts":["서울에서 Go."]}');
INSERT INTO "toolwire_messages" VALUES('edited',1,'{"type":"reply","parts":[{"type":"vendor_block","data":{"type":"thinking","thinking":"Hm.","signature":"892cc8676ab518f357f93849+78af9644738d8264+2d93685ca4e48b3f+48394566c2d78c89++06e44d294f289a3a5"},"reasoning":true},{"type":"text","text":"On it."},{"type":"call","id":"toolu_18064e748549a43fa6201b4a","name":"refund","arguments":{"order":"A7","amount":50}}],"stop":"calls","usage":{"input_tokens":499,"output_tokens":15},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('edited',2,'{"type":"result","call_id":"toolu_18064e748549a43fa6201b4a","text":"The user changed the arguments to {\"order\":\"A7\",\"amount\":25}.\nrefund succeeded"}');
INSERT INTO "toolwire_messages" VALUES('edited',3,'{"type":"reply","parts":[{"type":"text","text":"Done."}],"usage":{"input_tokens":618,"output_tokens":2,"cache_write_tokens":618},"provider":"anthropic","model":"claude-haiku-5-5","withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('killed',0,'{"type":"prompt","parts":["Go."]}');
INSERT INTO "toolwire_messages" VALUES('killed',1,'{"type":"reply","parts":[{"type":"call","id":"toolu_103f3cee9c36aa4322818263","name":"charge","arguments":{"amount":9}}],"stop":"calls","usage":{"input_tokens":487,"output_tokens":6},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
INSERT INTO "toolwire_messages" VALUES('killed-idempotent',0,'{"type":"prompt","parts":["Go."]}');
INSERT INTO "toolwire_messages" VALUES('killed-idempotent',1,'{"type":"reply","parts":[{"type":"call","id":"toolu_db156c3a19a5f9a87bff76c3","name":"charge_idempotent","arguments":{"amount":9}}],"stop":"calls","usage":{"input_tokens":487,"output_tokens":9},"provider":"anthropic","model":"claude-haiku-5-5","seconds":0.001,"withheld":["delete_account"]}');
CREATE TABLE toolwire_version (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "toolwire_version" VALUES(1);
CREATE INDEX ix_toolwire_conversations_paused ON toolwire_conversations (paused);
CREATE INDEX ix_toolwire_claims_owner ON toolwire_claims (owner);
COMMIT;
