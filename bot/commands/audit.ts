import { randomUUID } from 'node:crypto';
import type { KnownBlock } from '@slack/types';
import type { AuditFilter } from '../../adapters/audit/store.js';
import { count } from '../../adapters/units.js';
import { pick, UsageError } from '../../runbooks/resolve.js';
import { findUnreviewed } from '../../workflows/policy/reviews.js';
import { Denied } from '../../workflows/policy/rules.js';
import { FORMATS, type Format, prepareExport } from '../audit/export.js';
import { describePeriod, FILTERS, readFilter, readHead } from '../audit/filter.js';
import { isSlackError } from '../channels.js';
import type { Conversation } from '../conversation.js';
import { sendFile } from '../files.js';
import type { Command } from '../grammar.js';
import { describeVerification, renderAudit, renderUnreviewed } from '../render/audit.js';
import { sections, text } from '../render/blocks.js';
import { argumentOf, type Handler, scopeOf } from './arguments.js';

const PAGE_LENGTH = 20;
/** What people did and how it ended. `show` has each run's steps. */
const HEADLINE_KINDS = [
  ...['requested', 'denied', 'decision', 'needs-attention', 'finished', 'rescue', 'rescue-outcome', 'break-glass'],
  ...['review', 'freeze', 'unfreeze', 'policy', 'group', 'primary-moved', 'export', 'snooze'],
];
/** The file is held in memory. */
const LARGEST_FILE_MB = 20;

export const audit: Handler = (conversation, command, usage) => {
  const [first = '', ...words] = command.words;
  // A cluster that has such a name keeps it.
  const verb = conversation.bot.clusters.some(({ name }) => name.toLowerCase() === first.toLowerCase())
    ? ''
    : first.toLowerCase();
  if (verb === 'export')
    return sendExport(conversation, { ...command, words }, 'audit export [cluster] [filters] [format=csv|jsonl]');
  if (verb === 'verify') return verify(conversation, { ...command, words }, 'audit verify [head=<from a receipt>]');
  return list(conversation, command, usage);
};

async function filterOf(
  conversation: Conversation,
  command: Command,
  usage: string,
  more: string[] = [],
): Promise<{ filter: AuditFilter; period: string }> {
  const typed = argumentOf(command, usage, { words: 1, params: ['cluster', ...FILTERS, ...more] });
  if (typed !== undefined && command.params.has('cluster')) throw new UsageError('The cluster is given twice.', usage);
  const clusters = await scopeOf(conversation, typed ?? command.params.get('cluster'), usage);
  const hasTimes = ['since', 'until', 'quarter'].some((name) => command.params.has(name));
  const zone = (hasTimes && (await conversation.bot.access.zoneOf(conversation.person))) || 'UTC';
  const filter = await readFilter(
    conversation.bot.audit,
    () => conversation.bot.registry,
    Object.fromEntries(command.params),
    zone,
  ).catch((error: unknown) => {
    throw error instanceof UsageError ? new UsageError(error.message, usage) : error;
  });
  return { filter: { ...filter, clusters }, period: describePeriod(filter, zone) };
}

const list: Handler = async (conversation, command, usage) => {
  const { audit: trail } = conversation.bot;
  const { filter, period } = await filterOf(conversation, command, usage);
  const kinds = filter.person === undefined ? HEADLINE_KINDS : undefined;
  const records = await trail.find({ ...filter, kinds, limit: PAGE_LENGTH });
  const params = [...new Map(command.params).set('before', String(records[0]?.seq))];
  const older = [
    conversation.bot.slack.command,
    'audit',
    ...command.words,
    ...params.map(([name, value]) => `${name}=${value}`),
  ].join(' ');
  return [
    ...renderUnreviewed(await findUnreviewed(trail, filter.clusters)),
    ...renderAudit(records, records.length === PAGE_LENGTH ? older : undefined, period),
  ];
};

const verify: Handler = async (conversation, command, usage) => {
  argumentOf(command, usage, { words: 0, params: ['head'] });
  await scopeOf(conversation, undefined, usage);
  const heads =
    command.params
      .get('head')
      ?.split(/[\s,]+/)
      .filter(Boolean)
      .map(readHead) ?? [];
  return sections([text(describeVerification(await conversation.bot.audit.verify(heads), heads.length))]);
};

/** Not everyone in a channel may read the trail, so the file goes to the person alone. */
async function sendExport(conversation: Conversation, command: Command, usage: string): Promise<KnownBlock[]> {
  const { bot, person } = conversation;
  const format = pick('format', command.params.get('format') ?? 'csv', FORMATS, usage) as Format;
  const { filter, period } = await filterOf(conversation, command, usage, ['format']);
  const { total, chunks } = await prepareExport(bot.audit, filter, format);
  if (total === 0) return sections(['No record matches, so there is no file.', text(period)]);
  const file = await collect(chunks(), usage);

  const at = new Date().toISOString();
  const summary = `${person.name} exported ${count(total, 'record')}`;
  await bot.audit.append({
    key: `export/${randomUUID()}`,
    at,
    kind: 'export',
    actor: person,
    summary,
    data: { filter, format },
  });
  try {
    const filename = `dbabot-audit-${at.slice(0, 10)}.${format}`;
    await sendFile(bot, person.id, { filename, title: `${count(total, 'record')} of the audit trail`, file });
  } catch (error) {
    if (!isSlackError(error)) throw error;
    throw new Denied(
      `Slack did not take the file (${(error as Error).message}). "dbabot doctor" checks the app's scopes.`,
    );
  }
  return sections([`dbabot has sent you ${count(total, 'record')} in a direct message.`, text(period)]);
}

async function collect(chunks: AsyncIterable<string>, usage: string): Promise<Buffer> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    parts.push(Buffer.from(chunk));
    bytes += Buffer.byteLength(chunk);
    if (bytes > LARGEST_FILE_MB * 1024 ** 2)
      throw new UsageError(`That is more than ${LARGEST_FILE_MB} MB. Narrow it, or use "dbabot audit export".`, usage);
  }
  return Buffer.concat(parts);
}
