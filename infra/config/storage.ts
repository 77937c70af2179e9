import { z } from 'zod';
import type { ClusterBase } from '../../adapters/cluster.js';
import { MOST_THREADS } from '../../adapters/cluster.js';
import type { Place } from '../../adapters/storage/store.js';
import { durationSchema, parsed } from '../../runbooks/kit/parameters.js';
import type { Routine } from '../../workflows/policy/rules.js';
import { parseWeeklyTime } from '../../workflows/policy/weekly.js';
import { channel } from './policy.js';
import type { ConfigSource } from './source.js';
import { address, listOf, oneOf, secret, section, size, text, wholeNumber } from './values.js';

const bucket = section({
  bucket: text('the name of a bucket'),
  region: text('a region').optional(),
  endpoint: z.url({ protocol: /^https?$/, error: 'an http or https URL' }).optional(),
  prefix: z
    .string({ error: 'a prefix' })
    .transform((prefix) => prefix.replace(/^\/+|\/+$/g, '').replace(/.$/, '$&/'))
    .default(''),
  accessKeyId: secret('an access key').optional(),
  secretAccessKey: secret('a secret key').optional(),
}).refine(({ accessKeyId, secretAccessKey }) => !accessKeyId === !secretAccessKey, {
  path: ['secretAccessKey'],
  error: 'both accessKeyId and secretAccessKey, or neither',
});

const place = { folder: text('a folder').optional(), s3: bucket.optional() };
type PlaceKeys = z.output<z.ZodObject<typeof place>>;
const hasOnePlace = ({ folder, s3 }: PlaceKeys): boolean => !folder !== !s3;
const ONE_PLACE = { error: 'either folder or s3' };

const times = listOf(
  'times',
  parsed('days, a time and a zone, such as "daily 02:00 Europe/Berlin"', parseWeeklyTime),
  /;/,
);

const recipient = parsed('an age recipient, which begins with age1', (typed) =>
  /^age1[a-z0-9]{58,}$/.test(typed) ? typed : undefined,
);

const habits = {
  schedule: times.optional(),
  verify: times.optional(),
  threads: wholeNumber('a number of connections', 1, MOST_THREADS).optional(),
  recipients: listOf('age recipients', recipient).optional(),
  identity: secret('the key that age-keygen wrote').optional(),
  channel: channel.optional(),
  keep: wholeNumber('a number of backups', 1, 10_000).optional(),
  keepFor: durationSchema('1h', '3650d').optional(),
};

export const backupsSection = section({ ...place, ...habits }).refine(hasOnePlace, ONE_PLACE);
export const ownBackupsSection = section({
  ...habits,
  member: text('a member').optional(),
  method: oneOf('dump', 'hook', 'clone').optional(),
});
export const importsSection = section(place).refine(hasOnePlace, ONE_PLACE);
export const scratchSection = section({
  folder: text('a folder').optional(),
  limit: size.optional(),
  address: address(3307).optional(),
});
export const programFolders = listOf('folders', text('a folder'), /:/);

type General = z.output<typeof backupsSection>;
type Own = z.output<typeof ownBackupsSection>;

export const toPlace = ({ folder = '', s3 }: PlaceKeys, source: ConfigSource): Place =>
  s3 ? { s3 } : { folder: source.resolve(folder) };

export function toBackups(general: General, own: Own | undefined, where: Place): ClusterBase['backups'] {
  const { keep, keepFor, member, method, threads, recipients, identity } = { ...general, ...own };
  return { place: where, keep, keepForMs: keepFor, member, method, threads, recipients, identity };
}

export function toRoutines(general?: General, own?: Own): Routine[] {
  const { schedule = [], verify = [], channel: shownIn } = { ...general, ...own };
  return [
    ...schedule.map((time) => ({ runbook: 'backup', time, channel: shownIn })),
    ...verify.map((time) => ({ runbook: 'verify-backup', time, channel: shownIn })),
  ];
}
