import { expect, test } from 'vitest';
import { startDemo } from '../support/demo.js';
import { SLOW } from '../support/slow.js';

test('the scripted demo plays the runbooks through, prints their cards and leaves nothing', SLOW, async () => {
  const demo = startDemo(['--scripted']);
  const { exitCode, stdout, stderr } = await demo.running;
  expect(exitCode, stderr).toBe(0);
  expect(stdout).toMatch(
    /\[ Approve \][\s\S]*Write pause: \d[\s\S]*128 MB → 256 MB[\s\S]*Method: inplace[\s\S]*it has diverged[\s\S]*Copied: [\s\S]*db2 alone is writable[\s\S]*Next: Step m1 down[\s\S]*its files shrank/,
  );
  expect(await demo.leftovers()).toEqual([]);
});
