import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { median, show, target } from './report.js';
import { startStage } from './stage.js';
import { bareSql, takeTurns, throughSlack } from './switch-rounds.js';
import { prepareSysbench, SYSBENCH } from './sysbench.js';

const ROUNDS = 20;

export async function benchSwitchover(lab) {
  const set = await MysqlSet.start(lab);
  const sysbench = await prepareSysbench(set);
  const stage = await startStage(lab, { orders: set.config });
  const version = await set.members[0].value('@@version');

  for (const [condition, load] of Object.entries({ idle: undefined, [`under ${SYSBENCH}`]: sysbench })) {
    const plans = [];
    const contenders = { bare: bareSql(set), dbabot: throughSlack(stage, plans) };
    const { bare, dbabot } = await takeTurns(set, contenders, { rounds: ROUNDS, load });
    console.log(`Switchover ${condition}, ${ROUNDS} interleaved rounds, MySQL ${version}, a write every 2 ms`);
    show('Longest gap in the 2 s around the change, bare SQL', bare.longest);
    show('Longest gap in the 2 s around the change, dbabot', dbabot.longest);
    show('Longest gap while it works, bare SQL', bare.during);
    show('Longest gap while it works, dbabot', dbabot.during);
    show('Whole switch, bare SQL', bare.whole);
    show('Gap at the change of primary, bare SQL', bare.change);
    show('Gap at the change of primary, dbabot', dbabot.change);
    show('Command to plan card', plans);
    show('Approve to receipt', dbabot.whole);
    target('Gap at the change of primary against bare SQL', median(dbabot.change) / median(bare.change), 1.1, 'times');
    target('Longest gap against bare SQL', median(dbabot.longest) / median(bare.longest), 1.1, 'times');
    target('Command to plan card, slowest', Math.max(...plans) / 1000, 2, 's');
  }
}
