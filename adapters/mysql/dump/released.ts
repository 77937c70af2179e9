/** Backups of format 1 are one file that mysqldump wrote. The mysql program loads it. */
import type { Bytes } from '../../streams.js';
import { feed } from '../../tools.js';
import { client, type Server } from '../clients.js';

/** As mysqldump's own header has it, but with the binary log left on: that header would keep the rows from replicas. */
const SESSION = `SET NAMES utf8mb4;
SET time_zone = '+00:00', unique_checks = 0, foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO', autocommit = 1;
SET wait_timeout = 31536000;
`;

/** `--binary-mode` also turns off the client's own commands, such as the one that runs a shell. */
export async function load(server: Server, db: string, statements: Bytes, signal: AbortSignal): Promise<void> {
  const args = [
    '--binary-mode',
    '--skip-reconnect',
    '--batch',
    '--default-character-set=utf8mb4',
    '--max-allowed-packet=1G',
    `--database=${db}`,
  ];
  async function* script(): Bytes {
    yield Buffer.from(SESSION);
    yield* statements;
  }
  await feed(await client('mysql', server, args), script(), signal);
}
