import type { Action } from '../../../kit/action.js';
import { awaitCaughtUp, installPlugin, putBack, rejoinCopy, restoreCloneSettings, takeOut } from '../clone/actions.js';
import { clone } from '../clone/clone.js';
import { listPages, putShareBack, warmUp } from '../clone/warm.js';
import { persistSettings, restartForSettings } from '../configure.js';
import { cutOver } from '../cut-over/index.js';
import { awaitEndpoint } from '../endpoint.js';
import { dropLoaded, loadDatabase, markLoaded } from '../load/load.js';
import { awaitReplicas } from '../load/pacer.js';
import { restorePrograms } from '../load/programs.js';
import { compareUntouched, proveLoaded } from '../load/prove.js';
import { swap, tidySwap } from '../load/swap.js';
import { drainOnProxies, restoreOnProxies, routeOnProxies } from '../proxysql/actions.js';
import { awaitQuorum, moveWriter } from '../topology/galera/actions.js';
import { shellPromote } from '../topology/shell/force.js';
import { shellCreate, shellJoin, shellMend, shellRemove } from '../topology/shell/membership.js';
import { shellSwitch } from '../topology/shell/switch.js';
import { catchUp } from './catch-up.js';
import { enableEvents } from './events.js';
import { gather, promote, resumeReceivers, stopReceivers } from './failover.js';
import { linkBack, repoint, unlink } from './replication.js';
import { configureSemiSync } from './semi-sync.js';
import { runStatement } from './statement.js';
import { setVariables } from './variables.js';
import { verify } from './verify.js';

/** The actions that any MySQL runbook may use without listing them. */
export const MYSQL_ACTIONS: Action[] = [
  ...[linkBack, unlink, catchUp, cutOver, repoint, enableEvents, verify, awaitEndpoint, configureSemiSync],
  ...[routeOnProxies, drainOnProxies, restoreOnProxies, moveWriter, awaitQuorum],
  ...[stopReceivers, resumeReceivers, gather, promote],
  ...[shellCreate, shellSwitch, shellPromote, shellMend, shellJoin, shellRemove],
  ...[installPlugin, takeOut, putBack, clone, restoreCloneSettings, rejoinCopy, awaitCaughtUp],
  ...[listPages, putShareBack, warmUp],
  ...[persistSettings, restartForSettings, setVariables],
  ...[
    loadDatabase,
    dropLoaded,
    markLoaded,
    proveLoaded,
    compareUntouched,
    restorePrograms,
    swap,
    tidySwap,
    awaitReplicas,
  ],
  runStatement,
];
