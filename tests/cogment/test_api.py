"""`cogment.api`: the names of Cogment's generated modules."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from trialyard.cogment.api import common_pb2, hooks_pb2, hooks_pb2_grpc


def test_a_servicer_and_its_stub_work_on_a_blocking_server():
    class Hook(hooks_pb2_grpc.TrialHooksSPServicer):
        def OnPreTrial(self, request, context):
            request.params.max_steps += 1
            return request

    server = grpc.server(ThreadPoolExecutor(1))
    hooks_pb2_grpc.add_TrialHooksSPServicer_to_server(Hook(), server)
    target = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    request = hooks_pb2.PreTrialParams(params=common_pb2.TrialParams(max_steps=2))
    try:
        with grpc.insecure_channel(target) as channel:
            stub = hooks_pb2_grpc.TrialHooksSPStub(channel)
            assert stub.OnPreTrial(request).params.max_steps == 3
            with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
                stub.Version(common_pb2.VersionRequest())
    finally:
        server.stop(None).wait()


@pytest.mark.process
def test_each_module_has_its_own_names_after_install():
    program = """
import trialyard.cogment
trialyard.cogment.install()
import cogment.api.common_pb2 as common
from cogment.api import orchestrator_pb2
from cogment.api.agent_pb2_grpc import ServiceActorSP, ServiceActorSPStub
from cogment.api.datalog_pb2 import DatalogSample, DatalogSample_v1, SampleInfo
from cogment.api.directory_pb2 import ACTOR_SERVICE, RegisterRequest
from cogment.api.environment_pb2 import ActionSet, EnvRunTrialInput
from cogment.api.model_registry_pb2 import ModelInfo
from cogment.api.orchestrator_pb2_grpc import ClientActorSPStub, TrialLifecycleSPServicer
from cogment.api.trial_datastore_pb2 import STORED_TRIAL_SAMPLE_FIELD_REWARD, StoredTrialSample
from cogment.api.trial_datastore_pb2_grpc import add_TrialDatastoreSPServicer_to_server
assert common is trialyard.cogment.api.common_pb2 and not hasattr(common, "TrialInfo")
assert orchestrator_pb2.TrialInfo(state=common.ENDED).state == common.TrialState.Value("ENDED")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
