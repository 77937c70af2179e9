/** Random tables over every column type, with values at their edges, and a reading of them that owes nothing to a dump. */

import { fc } from './properties.js';

const oneOf = fc.constantFrom;
const hex = (bytes) => `X'${Buffer.from(bytes).toString('hex')}'`;
const AWKWARD = ['', '\0', '\\', '\\N', 'NULL', '\t', '\n', '\r\n', "'", '"', '?', '\x1a', ' ', 'a ', 'é', '表', '😀'];
const awkward = fc.array(oneOf(...AWKWARD), { maxLength: 4 }).map((parts) => parts.join(''));
const text = awkward.map((value) => `_utf8mb4 ${hex(value)}`);
const bytes = fc.oneof(awkward, fc.uint8Array({ maxLength: 12 })).map(hex);
const real = (numbers) => numbers.map((value) => `CAST('${Object.is(value, -0) ? '-0' : value}' AS DOUBLE)`);
const double = real(fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), oneOf(0.9999999999999999, -0)));
const float = real(fc.oneof(fc.float({ noNaN: true, noDefaultInfinity: true }), oneOf(1234567, 51.507351)));
const whole = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n), fc.integer({ min: -300, max: 300 })).map(String);
const quoted = (...values) => oneOf(...values).map((value) => `'${value}'`);
const moment = quoted(
  ...['0000-00-00 00:00:00', '1970-01-02 00:00:01', '2038-01-18 03:14:07.999999', '2024-05-02 03:00:00.5'],
  ...['2024-10-27 02:30:00', '2024-12-31 23:30:00'],
);
const day = quoted(
  '0000-00-00',
  '2024-00-00',
  '2023-02-31',
  '0001-01-01',
  '9999-12-31 23:59:59.4',
  '2024-02-29 01:02:03',
);

const scalar = fc.oneof(
  text,
  double,
  whole,
  bytes,
  oneOf(
    ...['1.123456789012345678', '1.50', '123456.78', '-0.0', 'CAST(5 AS UNSIGNED)', 'CAST(7 AS DECIMAL(10,0))', 'NULL'],
    ...["DATE '2024-05-02'", "TIME '-23:59:59'", "TIMESTAMP '2024-05-02 03:00:00.25'", 'TRUE'],
  ),
);
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    scalar.map((value) => `JSON_EXTRACT(JSON_ARRAY(${value}), '$[0]')`),
    fc.array(tie('json'), { maxLength: 3 }).map((items) => `JSON_ARRAY(${items})`),
    fc
      .array(fc.tuple(fc.oneof(text, oneOf("'10'", "'9'", "'a.b'", "'*'")), tie('json')), { maxLength: 3 })
      .map((pairs) => `JSON_OBJECT(${pairs.flat()})`),
  ),
}));

const shape = (wkt) => `ST_GeomFromText('${wkt}', 4326)`;
const CHARSETS = ['utf8mb4', 'utf8mb3', 'latin1', 'ascii', 'utf16', 'ucs2', 'utf32', 'sjis', 'gbk', 'big5'];

const TYPES = [
  ...['TINYINT', 'SMALLINT UNSIGNED', 'MEDIUMINT', 'INT(7) ZEROFILL', 'BIGINT', 'BIGINT UNSIGNED'].map((t) => [
    t,
    whole,
  ]),
  ...['DECIMAL(65,30)', 'DECIMAL(4,4)', 'DOUBLE', 'DOUBLE(30,7)'].map((type) => [type, fc.oneof(double, whole)]),
  ...['FLOAT', 'FLOAT(12,4)', 'FLOAT NOT NULL DEFAULT 1234567'].map((type) => [type, float]),
  ...['BIT(1)', 'BIT(13)', 'BIT(64)'].map((type) => [
    type,
    oneOf('0', '1', '10', '92', '2570', '18446744073709551615'),
  ]),
  ...['DATE', 'DATETIME', 'DATETIME(6)'].map((type) => [type, day]),
  ...['TIMESTAMP NULL', 'TIMESTAMP(6) NULL', "TIMESTAMP NOT NULL DEFAULT '2020-02-02 02:02:02'"].map((t) => [
    t,
    moment,
  ]),
  ['TIME(3)', quoted('-838:59:59', '838:59:59', '-00:00:00.001', '00:00:00')],
  ['YEAR', oneOf('0', '1901', '2155', "'0'")],
  ...CHARSETS.flatMap((set) => [`VARCHAR(20) CHARSET ${set}`, `CHAR(8) CHARSET ${set}`]).map((type) => [type, text]),
  ...['TINYTEXT', 'LONGTEXT COLLATE utf8mb4_bin', "VARCHAR(9) DEFAULT '😀'"].map((type) => [type, text]),
  ...['BINARY(5)', 'VARBINARY(20)', 'TINYBLOB', 'LONGBLOB'].map((type) => [type, bytes]),
  ["ENUM('2', '1', '', 'a\\tb', 'NULL')", oneOf('0', '1', '2', '3', '4', '5')],
  [`SET(${Array.from({ length: 64 }, (_, bit) => `'${64 - bit}'`)})`, oneOf('0', '1', '6', '18446744073709551615')],
  ...[1, 2, 3, 4].map(() => ['JSON', json]),
  ['GEOMETRY', oneOf(shape('POINT(1.1 92e-1)'), shape('LINESTRING(0 0, 10 13)'), shape('GEOMETRYCOLLECTION EMPTY'))],
  ['INT INVISIBLE', whole],
];

const EXTRAS = [
  '',
  ', at TIMESTAMP(3) NULL, on_day DATE AS (DATE(at)) STORED',
  ', at TIMESTAMP NULL, hour INT AS (HOUR(at)) STORED, KEY (hour)',
  ", at TIMESTAMP NULL, label VARCHAR(60) CHARSET utf8mb4 AS (CONCAT(MONTH(at), '😀é')) VIRTUAL, CHECK (label <> 'é😀')",
];

const table = fc
  .record({
    columns: fc.array(oneOf(...TYPES), { minLength: 1, maxLength: 6 }),
    extra: oneOf(...EXTRAS),
    key: oneOf(' AUTO_INCREMENT PRIMARY KEY', ' PRIMARY KEY', ''),
    options: oneOf('', '', 'ROW_FORMAT = COMPACT', 'CHARSET latin1', 'PARTITION BY HASH (id) PARTITIONS 2'),
  })
  .filter(({ columns, options }) => !columns.some(([type]) => /GEOMETRY/.test(type) && /PARTITION/.test(options)))
  .filter(({ columns, options }) => !columns.some(([type]) => /😀/.test(type) && /latin1/.test(options)))
  .chain(({ columns, ...rest }) => {
    const cells = [...columns.map(([, value]) => value), ...(rest.extra ? [moment] : [])];
    const row = fc.record({
      zone: oneOf('+00:00', '+09:00', '-03:30', '+05:45'),
      values: fc.tuple(
        ...cells.map((cell) => fc.oneof({ weight: 6, arbitrary: cell }, { weight: 1, arbitrary: fc.constant('NULL') })),
      ),
    });
    return fc
      .array(row, { maxLength: 8, size: 'max' })
      .map((rows) => ({ types: columns.map(([type]) => type), rows, ...rest }));
  });

/** Statements that make `count` tables and their first rows, and those for the rest of the rows. */
export function randomTables(db, count, seed) {
  const tables = fc.sample(table, { seed, numRuns: count }).map(({ types, rows, extra, key, options }, number) => {
    const name = `${db}.t${number}`;
    const names = ['id', ...types.map((_, index) => `c${index}`), ...(extra ? ['at'] : [])];
    const inserts = rows.map(
      ({ zone, values }, id) =>
        `SET time_zone = '${zone}'; INSERT IGNORE INTO ${name} (${names}) VALUES (${[id, ...values]})`,
    );
    const columns = types.map((type, index) => `c${index} ${type}`);
    return { create: `CREATE TABLE ${name} (id INT${key}, ${columns}${extra}) ${options}`, inserts };
  });
  const lenient = "SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'";
  return {
    before: [
      lenient,
      `CREATE DATABASE ${db} CHARSET utf8mb4`,
      ...tables.flatMap(({ create, inserts }) => [create, ...inserts.slice(0, 5)]),
    ],
    after: [lenient, ...tables.flatMap(({ inserts }) => inserts.slice(5))],
  };
}

/** As `SET GLOBAL` takes them. Each has changed a dump, or refused one. */
export const randomSettings = (seed) =>
  fc
    .sample(
      fc.record({
        time_zone: quoted('+09:00', '-08:00', 'SYSTEM'),
        sql_mode: quoted('', 'ANSI', 'TRADITIONAL', 'NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'),
        transaction_isolation: quoted('READ-COMMITTED', 'REPEATABLE-READ'),
        sql_quote_show_create: oneOf(0, 1),
        sql_require_primary_key: oneOf(0, 1),
        sql_generate_invisible_primary_key: oneOf(0, 1),
        explicit_defaults_for_timestamp: oneOf(0, 1),
        auto_increment_increment: oneOf(1, 7),
        group_concat_max_len: oneOf(4, 1024),
      }),
      { seed, numRuns: 1 },
    )
    .map((settings) => Object.entries(settings).map((pair) => pair.join(' = ')))
    .join();

function exactly({ name, type }) {
  const column = `\`${name}\``;
  if (/float|double/.test(type)) return `CAST(CAST(${column} AS DOUBLE) AS CHAR)`;
  if (/enum|set/.test(type)) return `CONCAT(CAST(${column} AS UNSIGNED), ':', HEX(CONCAT(${column})))`;
  if (type !== 'json')
    return /char|text|binary|blob|bit|geom/.test(type) ? `HEX(${column})` : `CAST(${column} AS CHAR)`;
  return `CONCAT(${column}, (SELECT JSON_OBJECTAGG(n, JSON_TYPE(v)) FROM JSON_TABLE(
    JSON_EXTRACT(JSON_ARRAY(${column}), '$**.*', '$**[*]'), '$[*]' COLUMNS (n FOR ORDINALITY, v JSON PATH '$')) items))`;
}

/** Each table's columns and rows, down to the last bit and the type of each value in its JSON. */
export async function exactContentOf(member, db) {
  const connection = await member.connect();
  await connection.query("SET sql_mode = '', time_zone = '+00:00'");
  const content = {};
  for (const name of (await member.sql("SHOW FULL TABLES FROM ?? WHERE table_type = 'BASE TABLE'", [db])).map(
    (row) => Object.values(row)[0],
  )) {
    const [columns] = await connection.query(
      `SELECT column_name AS name, data_type AS type, column_type, collation_name, IF(data_type = 'timestamp', '', column_default) AS usual, extra, is_nullable
       FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
      [db, name],
    );
    const [rows] = await connection.query({
      sql: `SELECT ${columns.map(exactly)} FROM \`${db}\`.\`${name}\``,
      rowsAsArray: true,
    });
    content[name] = { columns, rows: rows.map((row) => JSON.stringify(row)).sort() };
  }
  await connection.end();
  return content;
}

/** Takes one seed's tables through a backup, a restore and a recovery. */
export async function roundTrip(world, cluster, set, { seed, tables, method = 'dump' }) {
  const [[primary], db] = [set.members, `random_${seed}`];
  const { before, after } = randomTables(db, tables, seed);
  const session = await primary.connect({ user: 'root' });
  const send = async (statements) => {
    for (const statement of statements.flatMap((each) => each.split(/(?<=^SET time_zone = '.{6}');/)))
      await session.query(statement);
    await set.awaitInStep(primary);
    return exactContentOf(primary, db);
  };
  const backedUp = await send(before);
  for (const member of set.members) await member.sql(`SET GLOBAL ${randomSettings(seed)}`);
  await (await world.approved(`backup ${cluster} method=${method}`)).reaches('succeeded');
  const latest = await send(after);
  await session.query(`DROP DATABASE ${db}`);
  await session.end();
  const [{ gtid }] = await primary.sql(
    "SELECT CONCAT(@@server_uuid, ':', REGEXP_SUBSTR(@@gtid_executed, '[0-9]+$')) AS gtid",
  );

  await (await world.approved(`restore ${cluster} db=${db} as=restored_${seed}`)).reaches('succeeded');
  const run = await world.approved(`recover-database ${cluster} db=${db} skip=${gtid} as=${db}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  const last = set.members.at(-1);
  return {
    expected: [backedUp, latest],
    found: [await exactContentOf(last, `restored_${seed}`), await exactContentOf(last, db)],
  };
}
