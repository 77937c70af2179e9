import { z } from 'zod';
import type { CloneSettings } from '../../../adapters/mysql/clone.js';
import { parseSize } from '../../../adapters/units.js';
import { optionalMember, optionalParameter, optionalYesNo } from '../../parameters.js';

const within = (value: number, least: number, most: number): number | undefined =>
  value >= least && value <= most ? value : undefined;

export const copyParams = z.object({
  donor: optionalMember('The member to copy from. Default: a healthy replica, or else the primary.'),
  bandwidth: optionalParameter(
    { kind: 'size', description: 'The most to copy in a second, such as 100M. Default: no limit.' },
    'bytes a second with their unit, from 1M to 1T',
    (text) => within(Math.floor((parseSize(text.replace(/\s*\/\s*s$/i, '')) ?? 0) / 1024 ** 2), 1, 1024 ** 2),
  ),
  concurrency: optionalParameter(
    { kind: 'number', description: 'How many threads copy. Default: MySQL tunes it.' },
    'a whole number from 1 to 128',
    (text) => (/^\d+$/.test(text) ? within(Number(text), 1, 128) : undefined),
  ),
  compress: optionalYesNo('Compress on the network, which pays only on slow links. Default: no.'),
});

export const settingsOf = ({ bandwidth, concurrency, compress }: z.output<typeof copyParams>): CloneSettings => ({
  clone_max_data_bandwidth: bandwidth ?? 0,
  clone_enable_compression: Number(compress ?? false),
  ...(concurrency && { clone_autotune_concurrency: 0, clone_max_concurrency: concurrency }),
});
