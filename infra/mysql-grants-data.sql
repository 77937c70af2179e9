-- The account that reads and writes rows. dbabot's own account can do neither. Run this on the primary, and leave out
-- the paragraphs that you do not need.

CREATE USER 'dbabot_data'@'%' IDENTIFIED BY '<data password>';

-- backup and verify-data. RELOAD is for the lock under which a dump of a primary opens its snapshot.
GRANT SELECT, SHOW VIEW, SHOW_ROUTINE, TRIGGER, EVENT, RELOAD, REPLICATION CLIENT ON *.* TO 'dbabot_data'@'%';

-- find-transactions, recover-database, repair-replica and purge-binlogs read the binary logs.
GRANT REPLICATION SLAVE ON *.* TO 'dbabot_data'@'%';

-- restore, recover-database and import-table. SESSION_VARIABLES_ADMIN lets an older table past rules such as
-- sql_require_primary_key.
GRANT CREATE, DROP, INSERT, UPDATE, REFERENCES, SESSION_VARIABLES_ADMIN ON *.* TO 'dbabot_data'@'%';

-- replace=yes, and restoring a database under its own name. With a binary log, only SUPER may create a trigger or a
-- function. With SYSTEM_USER it also lets views, triggers, routines and events keep their definers.
GRANT ALTER, DELETE, LOCK TABLES, CREATE VIEW, CREATE ROUTINE, SUPER, SYSTEM_USER ON *.* TO 'dbabot_data'@'%';

-- alter-table and drop-index. The second line is for method=rolling, and the third for method=copy.
GRANT SELECT, ALTER, CREATE, INSERT, DROP, REFERENCES, TRIGGER, PROCESS ON *.* TO 'dbabot_data'@'%';
GRANT CONNECTION_ADMIN, SESSION_VARIABLES_ADMIN ON *.* TO 'dbabot_data'@'%';
GRANT UPDATE, DELETE, SUPER ON *.* TO 'dbabot_data'@'%';

-- grant-access. CONNECTION_ADMIN ends the account's sessions when its time is over.
GRANT SELECT, ROLE_ADMIN, CONNECTION_ADMIN ON *.* TO 'dbabot_data'@'%';
