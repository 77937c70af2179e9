import type { App } from '@slack/bolt';
import { LRUCache } from 'lru-cache';
import pMap from 'p-map';
import type { ClusterSummary } from '../runbooks/reports/types.js';
import { MS_PER_CLUSTER } from '../workflows/client/run-control.js';
import type { OpenRun } from '../workflows/client/run-reader.js';
import { clustersOf } from '../workflows/contract/request.js';
import { readFreezes } from '../workflows/policy/freezes.js';
import { findUnreviewed } from '../workflows/policy/reviews.js';
import { policiesOf } from '../workflows/policy/rules.js';
import { ANY_ROLE } from './access.js';
import type { Bot } from './conversation.js';
import { type Health, HOME_LIST_LENGTH, type HomeContent, type Listed, REFRESH, renderHome } from './render/home.js';

/** However many people look, the clusters are asked this rarely. */
const HEALTH_CACHE_MS = 30_000;
const LOOKS_AT_ONCE = 8;

export function listenToHome(app: App, bot: Bot): void {
  const home = new Home(bot);
  app.event('app_home_opened', async ({ event }) => {
    if (event.tab === 'home') await home.publish(event.user);
  });
  app.action(REFRESH, async ({ body, ack }) => {
    await ack();
    await home.publish(body.user.id);
  });
}

class Home {
  private readonly health: LRUCache<'all', Health>;
  private readonly links: LRUCache<string, string>;

  constructor(private readonly bot: Bot) {
    this.health = new LRUCache({
      max: 1,
      ttl: HEALTH_CACHE_MS,
      fetchMethod: async () => ({
        at: new Date().toISOString(),
        clusters: await bot.control.inquire<ClusterSummary[]>({ kind: 'health' }, bot.clusters.length * MS_PER_CLUSTER),
      }),
    });
    this.links = new LRUCache({
      max: 1000,
      fetchMethod: async (run) => {
        const card = await bot.control.cardOf(run);
        return card && (await bot.api.chat.getPermalink({ channel: card.channel, message_ts: card.ts })).permalink;
      },
    });
  }

  async publish(user: string): Promise<void> {
    const { access, clusters, audit, api } = this.bot;
    const show = (content?: HomeContent): Promise<unknown> =>
      api.views.publish({ user_id: user, view: renderHome(content, this.bot.slack.command) });
    const visible = (await access.holding({ id: user }, clusters, ANY_ROLE)).map(({ name }) => name);
    if (visible.length === 0) return void (await show());

    const [runs, unreviewed, freezes] = await Promise.all([
      this.sortRuns(user, visible).catch(() => undefined),
      findUnreviewed(audit, visible).catch(() => []),
      readFreezes(audit, visible).catch(() => []),
    ]);
    const content = { runs, unreviewed, freezes: [...freezes.values()] };
    // Dead hosts take seconds to time out, and what awaits the person should not wait for them.
    if (!this.health.has('all')) await show({ ...content, health: 'checking' });
    const health = await this.health.fetch('all').catch(() => undefined);
    const mine = health?.clusters.filter(({ cluster }) => visible.includes(cluster)) ?? [];
    await show({ ...content, health: health ? { ...health, clusters: mine } : 'unknown' });
  }

  private async sortRuns(user: string, visible: string[]): Promise<HomeContent['runs']> {
    const { reader } = this.bot;
    const open = (await reader.open()).filter(
      ({ request, state }) =>
        clustersOf(request).every((name) => visible.includes(name)) && (!request.partOf || state === 'needs-attention'),
    );
    const awaits = await pMap(open, (run) => this.awaits(user, run), { concurrency: LOOKS_AT_ONCE });
    const linked = (wanted: boolean): Promise<Listed[]> =>
      pMap(
        open.filter((_, index) => awaits[index] === wanted),
        async (run, index) => ({
          ...run,
          link: index < HOME_LIST_LENGTH ? await this.links.fetch(run.request.id).catch(() => undefined) : undefined,
        }),
        { concurrency: LOOKS_AT_ONCE },
      );
    return { mine: await linked(true), others: await linked(false) };
  }

  private async awaits(user: string, run: OpenRun): Promise<boolean> {
    const { request, state } = run;
    const own = request.requester.id === user;
    const policies = policiesOf(request, this.bot.clusters);
    const approver = (await this.bot.access.holding({ id: user }, policies, ['approver'])).length === policies.length;
    if (state === 'needs-attention') return approver || own;
    if (state !== 'awaiting-approval') return false;
    if (own || !approver) return own && request.breakGlass !== undefined;
    const needsSeveral = policies.some(({ approvals }) => approvals > 1);
    const view = needsSeveral ? await this.bot.reader.view(run).catch(() => undefined) : undefined;
    return !view?.decisions.some(({ gate, by }) => gate === view.gate?.id && by.id === user);
  }
}
