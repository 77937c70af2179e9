/** What each ProxySQL believes, against what the servers say. */

import { messageOf } from '../../../adapters/errors.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { list } from '../../kit/words.js';
import { AGREES, checkProxy, explainUnreadProxy } from '../../mysql/lib/proxysql/checks.js';
import { wouldTakeOver } from '../../mysql/lib/proxysql/galera-routing.js';
import { describeView, describeWrites, proxiesOf, readViews, type View } from '../../mysql/lib/proxysql/views.js';
import type { Report, Trouble } from '../types.js';
import { asSetup, fix } from './trouble.js';

const PIN = fix('Pin the writer', 'pin-writer');

/** `healthy` are the members that should be serving. */
export async function reportProxies(
  readers: Readers,
  primary: string | undefined,
  healthy: string[],
): Promise<Pick<Report, 'proxies' | 'problems'>> {
  if (!readers.cluster.proxysql) return { problems: [] };
  const { views, unreadable } = await readViews(readers);
  const problems = [
    ...unreadable.map(
      (proxy): Trouble => ({
        ...explainUnreadProxy(proxy),
        ...{ kind: 'proxy', headline: `${proxy.name} cannot be read`, next: [] },
      }),
    ),
    ...views.flatMap((view) => judgeView(view, primary, healthy)),
    ...judgeFailback(views),
  ];
  const proxies = proxiesOf(readers.cluster).map((name) => {
    const view = views.find((each) => each.name === name);
    const error = messageOf(unreadable.find((each) => each.name === name)?.error);
    const isWell = !problems.some(({ member }) => member === name);
    return {
      name,
      role: 'proxy',
      healthy: isWell,
      ...(view ? describe(view) : { summary: error, details: { error } }),
    };
  });
  return { proxies, problems };
}

function describe(view: View): Pick<Report['members'][number], 'summary' | 'details'> {
  const { writers, readers, drained, isHolding } = view.routes;
  return {
    summary: describeView(view),
    details: { version: view.settings.version, writers, readers, drained, isHolding },
  };
}

function judgeView(view: View, primary: string | undefined, healthy: string[]): Trouble[] {
  const { name, routes } = view;
  const unmet = checkProxy(view, primary)
    .filter(({ status }) => status !== 'pass')
    .map((check): Trouble => {
      if (check.title !== AGREES) return asSetup(check);
      const isRight = routes.writers.join() === primary;
      const headline = isRight
        ? `${name} would not fail over`
        : `${name} ${describeWrites(routes)}, but the writer is ${primary}`;
      return { ...check, kind: 'proxy', headline, remedy: undefined, next: [PIN] };
    });
  const idle = routes.drained.filter((member) => healthy.includes(member));
  const drained: Trouble = {
    ...{ kind: 'proxy', member: name, status: 'warn', title: 'Healthy members take reads' },
    headline: `${name} still has ${list(idle)} drained`,
    seen: 'A run took traffic away, and did not give it back',
    next: [{ ...PIN, label: 'End the drain' }],
  };
  // The watch knows a trouble by its kind and member, so there is one for each proxy.
  return idle.length > 0 && !unmet.some(({ kind }) => kind === 'proxy') ? [...unmet, drained] : unmet;
}

function judgeFailback(views: View[]): Trouble[] {
  const threatened = views.filter(
    ({ routes }) => routes.galera && routes.writers.length === 1 && wouldTakeOver(routes).length > 0,
  );
  const [first] = threatened;
  if (!first) return [];
  const rivals = list(wouldTakeOver(first.routes));
  return [
    {
      ...{ kind: 'failback', status: 'warn', title: 'The writer has the highest weight' },
      headline: `Writes have failed over to ${first.routes.writers}, and will fail back to ${rivals}`,
      seen: `${rivals} weighs more on ${list(threatened.map(({ name }) => name))}`,
      remedy: 'That would be a second interruption, and onto a cold node.',
      next: [PIN],
    },
  ];
}
