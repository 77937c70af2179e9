// The part of MySQL Shell's metadata that dbabot reads: its public views, over tables of the stand-in's own.
export const SCHEMA = 'mysql_innodb_cluster_metadata';

export const CREATE_SCHEMA = `
  CREATE DATABASE ${SCHEMA}; USE ${SCHEMA};
  CREATE TABLE instances (instance_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, cluster_id CHAR(36) NOT NULL,
    mysql_server_uuid CHAR(40) CHARACTER SET ascii NOT NULL, address VARCHAR(265) NOT NULL);
  CREATE TABLE roles (view_id INT UNSIGNED, instance_id INT UNSIGNED, member_role ENUM('PRIMARY', 'SECONDARY'),
    PRIMARY KEY (view_id, instance_id));
  CREATE SQL SECURITY INVOKER VIEW v2_instances AS SELECT * FROM instances;
  CREATE SQL SECURITY INVOKER VIEW v2_ar_members AS
    SELECT view_id, cluster_id, instance_id, address AS label, mysql_server_uuid AS member_id, member_role
    FROM roles JOIN instances USING (instance_id) WHERE view_id = (SELECT MAX(view_id) FROM roles);
  CREATE SQL SECURITY INVOKER VIEW v2_this_instance AS SELECT cluster_id, instance_id, 'ar' AS cluster_type FROM instances
    WHERE mysql_server_uuid = (SELECT CONVERT(variable_value USING ascii) FROM performance_schema.global_variables
      WHERE variable_name = 'server_uuid')`;

/** Every instance, with its role in the newest view. One without a role is invalidated. */
export const readInstances = (session) =>
  session.sql(`SELECT instance_id AS id, i.cluster_id AS cluster, address, member_role AS role, view_id AS view
    FROM ${SCHEMA}.instances i LEFT JOIN ${SCHEMA}.v2_ar_members USING (instance_id)`);

/** Returns a function that takes the view back. */
export async function writeView(session, instances, { forced = false } = {}) {
  const [{ last }] = await session.sql(`SELECT COALESCE(MAX(view_id), 0) AS last FROM ${SCHEMA}.roles`);
  const view = forced ? (Math.floor(last / 65_536) + 1) * 65_536 : last + 1;
  const rows = instances.filter(({ role }) => role).map(({ id, role }) => [view, id, role]);
  await session.sql(`INSERT INTO ${SCHEMA}.roles VALUES ?`, [rows]);
  return () => session.sql(`DELETE FROM ${SCHEMA}.roles WHERE view_id = ?`, [view]);
}
