-- The accounts that dbabot needs. Run this on the primary; replication carries it to the other members.
-- "dbabot init" writes this file with new passwords in it. In any other copy, put in your own.
-- Narrow '%' to the hosts of the worker and of the members.

CREATE USER 'dbabot'@'%' IDENTIFIED BY '<dbabot password>';

-- Status and plans. EVENT also lets dbabot see whether MySQL Shell's metadata schema exists.
GRANT PROCESS, REPLICATION CLIENT, EVENT ON *.* TO 'dbabot'@'%';
GRANT SELECT ON performance_schema.* TO 'dbabot'@'%';
GRANT SELECT ON mysql_innodb_cluster_metadata.* TO 'dbabot'@'%';

-- Switchover and repair-replica. RELOAD is for RESET REPLICA.
GRANT RELOAD, SYSTEM_VARIABLES_ADMIN, REPLICATION_SLAVE_ADMIN, XA_RECOVER_ADMIN ON *.* TO 'dbabot'@'%';

-- Buffer pool resize, set-variable and tune-flushing, with SYSTEM_VARIABLES_ADMIN from above.
GRANT PERSIST_RO_VARIABLES_ADMIN ON *.* TO 'dbabot'@'%';

-- Replica rebuild. The member that is rebuilt logs in to its donor with this account. REFERENCES shows the tables'
-- definitions, to the checkup too, but not their rows. CONNECTION_ADMIN is for kill too.
GRANT CLONE_ADMIN, BACKUP_ADMIN, CONNECTION_ADMIN, REFERENCES ON *.* TO 'dbabot'@'%';

-- Only where the clone plugin is not loaded yet.
GRANT INSERT ON mysql.plugin TO 'dbabot'@'%';

-- Only for rolling-restart, and for create-replicaset and add-replica where a server's settings have to change.
GRANT SHUTDOWN ON *.* TO 'dbabot'@'%';

-- Only for purge-binlogs.
GRANT BINLOG_ADMIN ON *.* TO 'dbabot'@'%';

-- Only with adminPort, to get in at max_connections.
GRANT SERVICE_CONNECTION_ADMIN ON *.* TO 'dbabot'@'%';

-- Optional: lets the plan tell a wrong replication password from an account that only members may use.
GRANT SELECT (User, Host, ssl_type) ON mysql.user TO 'dbabot'@'%';

-- Only if you use scheduled events, so that each keeps its definer, or kill administrators' sessions.
-- MySQL 8.0 has SET_USER_ID for SET_ANY_DEFINER.
GRANT SET_ANY_DEFINER, SYSTEM_USER ON *.* TO 'dbabot'@'%';

-- The account that a demoted primary replicates with. One that exists keeps its password: put that into the config.
CREATE USER IF NOT EXISTS 'repl'@'%' IDENTIFIED BY '<repl password>';
GRANT REPLICATION SLAVE ON *.* TO 'repl'@'%';
