-- Only for an InnoDB ReplicaSet: the account that dbabot gives to MySQL Shell. Run this on the primary, or on each
-- server before create-replicaset. An account from Shell's own setupAdminAccount() will do as well.

CREATE USER 'dbabot_shell'@'%' IDENTIFIED BY '<shell password>';
GRANT CREATE USER, EXECUTE, FILE, PROCESS, RELOAD, REPLICATION CLIENT, REPLICATION SLAVE, SELECT, SHUTDOWN, SUPER
  ON *.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
GRANT CLONE_ADMIN, CONNECTION_ADMIN, GROUP_REPLICATION_ADMIN, PERSIST_RO_VARIABLES_ADMIN, REPLICATION_APPLIER,
  REPLICATION_SLAVE_ADMIN, ROLE_ADMIN, SYSTEM_VARIABLES_ADMIN ON *.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
GRANT DELETE, INSERT, UPDATE ON mysql.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
GRANT ALL ON mysql_innodb_cluster_metadata.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
GRANT ALL ON mysql_innodb_cluster_metadata_bkp.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
GRANT ALL ON mysql_innodb_cluster_metadata_previous.* TO 'dbabot_shell'@'%' WITH GRANT OPTION;
