/** Limits that a server can put on every session's reads. They are meant for applications. */

/** What `sql_select_limit` is when there is no limit. Any other value cuts results short without an error. */
const ALL_ROWS = '18446744073709551615';

export const NO_READ_LIMITS = `sql_select_limit = ${ALL_ROWS}, max_execution_time = 0`;

export const NO_MARIADB_READ_LIMITS = `sql_select_limit = ${ALL_ROWS}, max_statement_time = 0`;
