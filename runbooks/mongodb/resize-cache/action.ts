import { readCache, setCacheSize } from '../../../adapters/mongodb/cache.js';
import { formatSize } from '../../../adapters/units.js';
import { mongoAction } from '../lib/engine.js';

export const resize = mongoAction(
  'resize-cache',
  async ({ member, from, to }: { member: string; from: number; to: number }, context) => {
    const connection = context.connections.of(member);
    if ((await readCache(connection)).bytes !== to) await setCacheSize(connection, to);
    const { bytes } = await readCache(connection);
    if (bytes !== to) throw new Error(`The cache of ${member} is ${formatSize(bytes)}, not ${formatSize(to)}.`);
    const text = `${formatSize(from)} → ${formatSize(to)}, until it restarts`;
    return {
      summary: `The cache of ${member} is ${formatSize(to)}.`,
      figures: [{ label: `Cache of ${member}`, text, value: to }],
    };
  },
);
