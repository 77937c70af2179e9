-- The account that dbabot needs on a Galera cluster of MariaDB. Run this on one node; Galera carries it to the others.
-- "dbabot init" writes this file with a new password in it. In any other copy, put in your own.
-- Narrow '%' to the hosts of the worker.

CREATE USER 'dbabot'@'%' IDENTIFIED BY '<dbabot password>';

-- Status, sessions and plans.
GRANT PROCESS ON *.* TO 'dbabot'@'%';
GRANT SELECT ON performance_schema.* TO 'dbabot'@'%';

-- Every change. MariaDB has no narrower privilege for SET GLOBAL.
GRANT SUPER, CONNECTION ADMIN ON *.* TO 'dbabot'@'%';
