-- The audit trail's database, on a server that dbabot does not manage. Put in a password of your own.
CREATE DATABASE dbabot_audit;
CREATE USER 'dbabot_audit'@'%' IDENTIFIED BY '<audit password>';
-- Without UPDATE, DELETE and DROP, the trail is append-only for dbabot. The last three are for its migrations.
GRANT SELECT, INSERT, CREATE, ALTER, INDEX ON dbabot_audit.* TO 'dbabot_audit'@'%';
