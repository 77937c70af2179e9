/** The person at the command line: who they are, what they answer, and the record of their having been here. */
import { randomUUID } from 'node:crypto';
import { hostname, userInfo } from 'node:os';
import { createInterface } from 'node:readline';
import type { AuditStore } from '../../adapters/audit/store.js';
import { sentenceOf } from '../../adapters/errors.js';
import type { Person } from '../../workflows/contract/request.js';
import { type Config, loadConfig } from '../config/load.js';
import { hasTrail, isInUse, openAudit } from '../trail.js';

export interface Use {
  /** The command, and the names that it was given. */
  words: string[];
  options?: Record<string, unknown>;
}

/** As the operating system knows them. Whoever can run these commands can read dbabot's secrets anyway. */
export function loginName(): string {
  try {
    return process.env.SUDO_USER || userInfo().username;
  } catch {
    // A container's user may have no name.
    return `uid ${process.getuid?.()}`;
  }
}

export function personAtKeyboard({ logins }: Config): Person {
  const login = loginName();
  const name = `${login}@${hostname()}`;
  return { id: Object.hasOwn(logins, login) ? (logins[login] as string) : `cli:${name}`, name };
}

let lines: AsyncIterator<string> | undefined;

/** In lower case, and empty once the input has ended. */
export async function answerTo(question: string): Promise<string> {
  process.stderr.write(`\n${question}: `);
  lines ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const { value = '' } = await lines.next();
  return value.trim().toLowerCase();
}

export const confirm = async (cluster: string): Promise<boolean> =>
  (await answerTo(`Type ${cluster} to go ahead`)) === cluster.toLowerCase();

export async function recordUse(audit: AuditStore, config: Config, { words, options }: Use): Promise<void> {
  if (!(await isInUse(config, audit))) return;
  const actor = personAtKeyboard(config);
  const cluster = config.policies.find(({ name }) =>
    words.slice(1).some((word) => word.toLowerCase() === name.toLowerCase()),
  );
  await audit.append({
    key: `cli/${randomUUID()}`,
    at: new Date().toISOString(),
    kind: 'cli',
    cluster: cluster?.name,
    actor,
    summary: `${actor.name} ran dbabot ${words.join(' ')}`,
    data: { words, options },
  });
}

/** A trail that is down must not keep anyone from looking at a cluster, so a failure is only reported. */
export async function tryToRecordUse(file: string, use: Use): Promise<void> {
  const config = loadConfig(file, []);
  if (!hasTrail(config)) return;
  try {
    const audit = await openAudit(config);
    await recordUse(audit, config, use).finally(() => audit.close());
  } catch (error) {
    console.error(`This command is not in the audit trail. ${sentenceOf(error)}`);
  }
}
