import { defineRunbook } from '../../kit/define.js';
import { mysql } from '../lib/engine.js';
import { pointProxies, undrain, withoutProxies } from '../lib/traffic.js';
import { survey } from './survey.js';

export const pinWriter = defineRunbook({
  name: 'pin-writer',
  engine: mysql,
  onGalera: true,
  urgent: true,
  overtakes: () => true,
  causes: ['proxy'],
  summary: 'Have every ProxySQL send writes to the present writer, and keep a returning node from taking them back.',
  example: 'reason="a node has failed"',
  params: { without: withoutProxies },
  survey,
  title: (_, { name }, found) => (found ? `Pin the writes of ${name} to ${found.writer}` : `Pin the writer of ${name}`),

  describe: ({ writer, effects, moves }) => ({
    effects,
    confirm: `${writer} stays the writer on every proxy, also after a restart.`,
    risk: moves
      ? `A proxy that writes elsewhere is moved to ${writer} without a hold, so the writes under way there may fail.`
      : 'No write is held or moved.',
    reversal: 'switchover moves the writer.',
  }),

  steps: ({ writer, recovered }, { without }) => [
    recovered.map((member) => undrain(member, without)),
    pointProxies(writer, without, { pins: true }),
  ],
});
