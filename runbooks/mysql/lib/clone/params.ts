import type { CloneSettings } from '../../../../adapters/mysql/clone.js';
import { parseSize } from '../../../../adapters/units.js';
import { param, type ValuesOf } from '../../../kit/parameters.js';

export const copyParams = {
  donor: param.member('The member to copy from. Default: a healthy replica, or else the primary.').optional(),
  bandwidth: param
    .custom(
      { kind: 'size', description: 'The most to copy in a second, such as 100M. Default: no limit.' },
      'bytes a second with their unit, from 1M to 1T',
      (text) => {
        const megabytes = Math.floor((parseSize(text.replace(/\s*\/\s*s$/i, '')) ?? 0) / 1024 ** 2);
        return megabytes >= 1 && megabytes <= 1024 ** 2 ? megabytes : undefined;
      },
    )
    .optional(),
  concurrency: param.integer('How many threads copy. Default: MySQL tunes it.', { min: 1, max: 128 }).optional(),
  compress: param.boolean('Compress on the network, which pays only on slow links. Default: no.').optional(),
  warm: param
    .duration('The longest to warm its buffer pool for, or 0s for not at all. Default: 5min.', {
      min: '0s',
      max: '24h',
    })
    .optional(),
};

export const settingsOf = ({ bandwidth, concurrency, compress }: ValuesOf<typeof copyParams>): CloneSettings => ({
  clone_max_data_bandwidth: bandwidth ?? 0,
  clone_enable_compression: Number(compress ?? false),
  ...(concurrency && { clone_autotune_concurrency: 0, clone_max_concurrency: concurrency }),
});

export const warmLimitOf = ({ warm = 5 * 60_000 }: { warm?: number }): number => warm;
