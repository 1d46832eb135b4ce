import { lazy } from "@/kit/lazy";

const Dag = lazy(() => import("@/dag/DagPage"));
const Task = lazy(() => import("@/task/TaskPage"));

/** The first that matches is shown. A page reads its parameters with `useRouteParams`. */
export const ROUTES = [
  { path: "/", page: lazy(() => import("@/home")) },
  { path: "/dags", page: lazy(() => import("@/dag-list")) },
  { path: "/dags/:dagId/runs/:runId/tasks/:taskId/mapped/:mapIndex", page: Task },
  { path: "/dags/:dagId/runs/:runId/tasks/:taskId", page: Task },
  { path: "/dags/:dagId/runs/:runId", page: lazy(() => import("@/run/RunPage")) },
  { path: "/dags/:dagId/:view?", page: Dag },
  { path: "/runs", page: lazy(() => import("@/browse/RunsPage")) },
  { path: "/tasks", page: lazy(() => import("@/browse/TasksPage")) },
  { path: "/assets", page: lazy(() => import("@/assets/AssetsPage")) },
  { path: "/assets/:team/:name", page: lazy(() => import("@/assets/AssetPage")) },
  { path: "/dependencies", page: lazy(() => import("@/assets/DependenciesPage")) },
  { path: "/admin/:section?/:id?", page: lazy(() => import("@/admin")) },
];
