import type { z } from 'zod';
import { durationSchema } from '../../runbooks/kit/parameters.js';
import type { Watch } from '../../workflows/policy/rules.js';
import { channel, people } from './policy.js';
import { flag, section } from './values.js';

const keys = { every: durationSchema('1s', '1h').optional(), mention: people.optional() };

export const watchSection = section({ channel, ...keys });

export const ownWatchSection = section({ channel: channel.optional(), ...keys, enabled: flag.optional() });

export function toWatch(
  general?: z.output<typeof watchSection>,
  own?: z.output<typeof ownWatchSection>,
): Watch | undefined {
  const { channel: postedIn, every = 60_000, mention = [], enabled = true } = { ...general, ...own };
  return postedIn && enabled ? { channel: postedIn, everyMs: Math.round(every / 1000) * 1000, mention } : undefined;
}
